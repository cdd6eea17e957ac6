"""The models of `str` and `bytes`."""

import functools
import operator
import string
import sys
import threading
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check_model

# Small alphabets make parts occur. These hold each width of UTF-8, each kind of space, and a surrogate pair in halves.
ALPHABETS = [
    "ab",
    "aB 1_\t\n\r\x1c\x0b-+'",
    "aé €\U0001f600",
    " \x85\xa0\u2028\r\nx",
    "\ud83d\ude00\ud7ff?",
    "ǅßİΣσA.ŉ²٣",
]
ANY_CHARACTER = st.characters(exclude_categories=())
POSITIONS = st.integers(-9, 9) | st.sampled_from([-(2**63), 2**63 - 1, True])
BOUNDS = st.none() | POSITIONS
NO_CASE = [" ", "\ud800", "€", "\U0001f600", "\U00020000", "\U0010ffff"]


def bounds():
    return st.lists(BOUNDS, max_size=2)


def optional(*strategies):
    """The first few of some arguments."""
    return st.builds(lambda args, count: args[:count], st.tuples(*strategies), st.integers(0, len(strategies)))


def as_bytes(value):
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    return type(value)(map(as_bytes, value)) if isinstance(value, tuple | list) else value


def check_method(name, text, *args, **options):
    """Checks a method of `str` and, if there is one, its twin of `bytes`."""
    check_model(f"str.{name}", getattr(str, name), text, *args, **options)
    if hasattr(bytes, name):
        check_model(f"bytes.{name}", getattr(bytes, name), *as_bytes((text, *args)), **options)


def check_operator(name, *args, function=None, **options):
    for operands in (args, as_bytes(args)):
        check_model(f"operator.{name}", function or getattr(operator, name), *operands, **options)


def get_slice(text, start, stop, step):
    return text[start:stop:step]


def texts_and(arguments):
    """A text, and the arguments that `arguments` builds from a strategy for short texts of the same alphabet."""
    cases = [st.tuples(st.text(letters, max_size=12), arguments(st.text(letters, max_size=2))) for letters in ALPHABETS]
    return st.one_of(cases)


@functools.cache
def characters_with_case():
    characters = map(chr, range(0x20000))
    return [c for c in characters if c.islower() or c.istitle() or c.lower() != c or c.upper() != c]


@settings(max_examples=200)
@given(texts_and(lambda part: st.tuples(part, bounds())))
def test_finding(case):
    text, (part, limits) = case
    for name in ["find", "rfind", "index", "rindex", "count", "startswith", "endswith"]:
        check_method(name, text, part, *limits)
    check_operator("contains", text, part)


@given(texts_and(lambda part: st.tuples(st.lists(part, max_size=3).map(tuple), bounds())))
def test_several_prefixes(case):
    text, (parts, limits) = case
    check_method("startswith", text, parts, *limits)
    check_method("endswith", text, parts, *limits)


@pytest.mark.parametrize("filler", ["a", "é"], ids=["ascii", "wide"])
def test_finding_far_from_the_ends(filler):
    for distance in [*range(60, 67), *range(124, 132), 700]:
        text = filler * distance + "b" + filler * distance
        for part in [filler + "b", "b" + filler * 2, filler + "c", "b"]:
            for name in ["find", "rfind", "count", "split", "rsplit"]:
                check_method(name, text, part)


@settings(max_examples=200)
@given(texts_and(lambda part: optional(st.none() | part, st.integers(-1, 3))))
def test_splitting_and_stripping(case):
    text, args = case
    for name in ["split", "rsplit"]:
        check_method(name, text, *args)
    for name in ["strip", "lstrip", "rstrip"]:
        check_method(name, text, *args[:1])
    check_method("split", text, maxsplit=1)
    check_method("rsplit", text, maxsplit=1)
    check_method("splitlines", text)
    check_method("splitlines", text, keepends=True)


@settings(max_examples=200)
@given(texts_and(lambda part: st.tuples(part, part, optional(st.integers(-1, 3)))))
def test_editing(case):
    text, (part, other, count) = case
    for name in ["partition", "rpartition", "removeprefix", "removesuffix"]:
        check_method(name, text, part)
    check_method("replace", text, part, other, *count)
    check_method("replace", text, part, "é", *count)


@given(texts_and(lambda part: st.lists(part, max_size=4)))
def test_joining(case):
    separator, parts = case
    for kind in (list, tuple):
        check_method("join", separator, kind(parts))
    check_method("join", separator, [*parts, None])
    check_model("str.join", str.join, "-", separator)
    check_model("str.join", str.join, separator, dict.fromkeys(parts))
    check_model("str.build", lambda *parts: "".join(parts), separator, *parts)


@given(texts_and(lambda part: st.tuples(st.integers(-2, 20), optional(part))))
def test_padding(case):
    text, (width, fill) = case
    for name in ["center", "ljust", "rjust"]:
        check_method(name, text, width, *fill)
    check_method("zfill", text, width)
    check_method("expandtabs", text)
    check_method("expandtabs", f"{text}\t{text}\t.", width)


@given(texts_and(lambda part: st.tuples(part, st.integers(-1, 4))))
def test_operators(case):
    text, (other, count) = case
    for name in ["add", "eq", "ne", "lt", "le", "gt", "ge"]:
        check_operator(name, text, other)
        check_operator(name, text[:1], other)
    check_operator("mul", text, count)
    check_operator("mul", count, other)
    check_model("str.append", operator.add, text, other)
    for value in (other, as_bytes(other)):
        check_model("len", len, value)
        check_model("ord", ord, value)


@settings(max_examples=300)
@given(texts_and(lambda _: st.tuples(POSITIONS, BOUNDS, BOUNDS, BOUNDS)))
def test_indexing_and_slicing(case):
    text, (index, *limits) = case
    check_operator("getitem", text, index)
    check_operator("getslice", text, *limits, function=get_slice)


def test_positions_in_long_text():
    text = "".join("aé€\U0001f600"[index * index // 7 % 4] for index in range(300))
    check_model("len", len, text)
    for index in [*range(-302, 302), 5, 250, -40, 100, 700, -700]:
        check_model("operator.getitem", operator.getitem, text, index)
        check_model("operator.getslice", get_slice, text, index, index + 40, None)
        check_model("str.find", str.find, text, "€", index)


def test_long_text_is_remembered_apart_for_each_object_and_thread():
    def read_texts():
        for length in range(300, 320):
            lengths.append(check_model("len", len, "é" * length))

    lengths = []
    thread = threading.Thread(target=read_texts)
    thread.start()
    read_texts()
    thread.join()
    assert lengths == [True] * 40


@given(st.text(ANY_CHARACTER, min_size=1, max_size=6))
def test_loops_by_byte_offset(text):
    for index, character in enumerate(text):
        start, end = len(as_bytes(text[:index])), len(as_bytes(text[: index + 1]))
        check_model("str.char_at", lambda *_, found=character: found, text, start)
        check_model("str.char_before", lambda *_, found=character: found, text, end)
        check_model("str.chars_before", lambda *_, count=index: count, text, start)


def test_numbers_as_characters():
    for code in [-1, 0, 0x7F, 0x80, 0xFF, 0x100, 0x7FF, 0x800, 0xD800, 0xFFFF, 0x10000, 0x10FFFF, 0x110000, True]:
        check_model("chr", chr, code)
        check_model("operator.contains", operator.contains, b"\0\xff", code)
    check_model("chr", chr, 2**40, may_decline=True)


CASE_METHODS = ["lower", "upper", "title", "capitalize", "swapcase", "casefold"]
CLASS_METHODS = [name for name in dir(str) if name.startswith("is") and name != "isidentifier"]


@settings(max_examples=150)
@given(st.one_of([st.text(letters, max_size=5) for letters in ALPHABETS]))
def test_case_and_class(text):
    for name in CASE_METHODS + CLASS_METHODS:
        check_method(name, text)
    check_method("isidentifier", text, may_decline=not text.isascii())


@given(ANY_CHARACTER)
def test_class_of_any_character(character):
    for name in CLASS_METHODS:
        check_method(name, character)


def test_class_of_latin_1():
    for character in map(chr, range(0x100)):
        for name in [*CLASS_METHODS, "split", "splitlines"]:
            check_method(name, character)


@pytest.mark.parametrize("name", CASE_METHODS)
def test_case_of_every_character(name):
    check_method(name, " ".join(characters_with_case() + NO_CASE))
    check_method(name, "a".join(characters_with_case()))


def test_final_sigma_beside_any_character():
    characters = [*map(chr, range(0x3000)), *characters_with_case()]
    check_method("lower", " ".join(f"A{c}Σ 1{c}Σ AΣ{c} AΣ{c}A" for c in characters))
    for character in [*NO_CASE, "\ufe0f"]:
        check_method("lower", f"A{character}Σ", may_decline=True)


@given(texts_and(lambda part: st.tuples(part, part, optional(part))))
def test_translating(case):
    text, (old, new, deleted) = case
    check_model("str.maketrans", str.maketrans, old, new, *deleted)
    check_model("str.maketrans", str.maketrans, {old: new, 98: None})
    check_model("bytes.maketrans", bytes.maketrans, as_bytes(old), as_bytes(new))
    for value in [new, None, 0x41, 0xD800]:
        check_model("str.translate", str.translate, text, dict.fromkeys(map(ord, old), value))
    for table in [None, bytes(range(256))[::-1], b"short"]:
        check_model("bytes.translate", bytes.translate, as_bytes(text), table, *as_bytes(deleted))


def test_tables_with_the_same_characters_are_told_apart():
    for args in [("", "", "abcd"), ("a", "b", "cd"), ("ab", "cd"), ("a", "bcd"), ("", "", string.punctuation * 40)]:
        check_model("str.maketrans", str.maketrans, *args)


def test_odd_tables():
    for table in [{97.0: "x"}, {97: -1}, {97: 1.5}, {97: 0x110000}, {True: "x"}]:
        check_model("str.translate", str.translate, "a\1", table, may_decline=True)


ENCODINGS = st.sampled_from(["utf-8", "UTF8", "utf_8", "ascii", "US-ASCII", "latin-1", "latin1", "ISO-8859-1"])
CODEC_ARGUMENTS = optional(ENCODINGS, st.sampled_from(["strict", "ignore", "replace"]))
BROKEN_UTF8 = st.lists(st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe2\xed\xf0\xf4\xf5"), max_size=6).map(
    bytes
)


@settings(max_examples=300)
@given(texts_and(lambda _: CODEC_ARGUMENTS), BROKEN_UTF8)
def test_codecs(case, data):
    text, args = case
    check_model("str.encode", str.encode, text, *args)
    check_model("bytes.decode", bytes.decode, as_bytes(text), *args)
    check_model("bytes.decode", bytes.decode, data, *args)
    check_model("bytes.decode", bytes.decode, data, errors="replace")
    if args:
        check_model("bytes", bytes, text, *args)
        check_model("str", str, data, *args)


@given(st.binary(max_size=5), st.text("0aF \n\x1cgé", max_size=6))
def test_hexadecimal(data, text):
    check_model("bytes.hex", bytes.hex, data)
    check_model("bytes.fromhex", bytes.fromhex, data.hex(" "))
    check_model("bytes.fromhex", bytes.fromhex, text)


def test_normalizing():
    for form in ["NFC", "NFD", "NFKC", "NFKD"]:
        check_model("unicodedata.normalize", unicodedata.normalize, form, "plain")
        check_model("unicodedata.normalize", unicodedata.normalize, form, "é\ufb01", may_decline=True)
    check_model("unicodedata.normalize", unicodedata.normalize, "other", "plain", may_decline=True)


def test_what_only_cpython_knows_is_left_to_it():
    class Word(str):
        pass

    assert not check_model("str.join", str.join, "", ["a", Word("b")], may_decline=True)
    assert not check_model("str.encode", str.encode, "é", "utf-16", may_decline=True)
    assert not check_model("str.encode", str.encode, "é", "ascii", "namereplace", may_decline=True)
    assert not check_model("str.center", str.center, "é", sys.maxsize, may_decline=True)
    assert not check_model("operator.mul", operator.mul, "ab", sys.maxsize, may_decline=True)
