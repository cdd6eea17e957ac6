"""The models of `re`, against `re` itself."""

import _sre
import operator
import random
import re
import sys
import warnings

import pytest
import regex_cases
from support import check_model

from augury import _native
from fingerprint import fingerprint

ACCESS = r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)'
ORDINARY = [
    (ACCESS, '1.2.3.4 - - [10/Oct/2000:13:55:36 -0700] "GET /é HTTP/1.0" 200 -'),
    (r"(?P<user>[\w.+-]+)@(?P<host>[\w-]+(?:\.[\w-]+)+)", "write to a.b@example.co.uk, or zoë@x.org."),
    (r"https?://\S+|#(\w+)", "see http://a.b/c #tag #日本"),
    (r"(?i)\b(?:straße|the|and)\b", "The STRASSE and the Straße"),
    (r"(?<=[a-z])(?=[A-Z])", "camelCaseWords"),
    (r"\b(\w+)\s+\1\b", "it is is so so"),
    (r"(?x) (\d{1,3}) (?: , (\d{3}) )*  # thousands", "1,234,567 and 12"),
    (r"<.*?>", "<a href='x'>é</a>\n<b>"),
    (r"(\()?\d+(?(1)\))", "(12) 34) (56"),
    (r"\s*$", "trailing  \n"),
    (r"(?m)^\s*(\w+)\s*=\s*(.*?)\s*$", "a = 1 \n b=two words\n"),
    (r"x*|b", "abxb"),
    (r"|a", "aa"),
    (r"(a|ab)(c|bcd)(d*)", "abcd"),
    (r"(?:(a)|b|())*", "abab"),
    ("(a)" * 30, "a" * 61),
    (r"\B", ""),
]
SEARCHES = ["match", "fullmatch", "search", "findall", "all_matches"]


def function(name):
    return (lambda *args, **kwargs: list(re.finditer(*args, **kwargs))) if name == "all_matches" else getattr(re, name)


def method(name):
    return (lambda self, *args: list(self.finditer(*args))) if name == "all_matches" else getattr(re.Pattern, name)


def compiled(source, flags):
    """The pattern, or None if `re` raises or warns."""
    with warnings.catch_warnings(action="error"):
        try:
            return re.compile(source, flags)
        except (re.error, Warning, ValueError, OverflowError):
            return None


def is_modelled(source, flags):
    return _native.call_model("re.compile", [source, flags], {}, False)[0] == "result"


def check_on_match(call, name, reference, *args):
    """Compares a model on a native match. A boxed one would prove little, since `re` finds its groups."""
    real = getattr(re.Pattern, call[0].rpartition(".")[2])(*call[1])
    try:
        expected = fingerprint(reference(real, *args))
    except IndexError:
        with pytest.raises(RuntimeError, match="IndexError"):
            _native.chain_models([call, (name, list(args))])
    else:
        assert fingerprint(_native.chain_models([call, (name, list(args))])) == expected, (call, name, args)


def check_searches(pattern, subject, *window):
    for name in SEARCHES:
        check_model(f"re.Pattern.{name}", method(name), pattern, subject, *window)
    for name in SEARCHES[:3]:
        if getattr(pattern, name)(subject, *window):
            call = (f"re.Pattern.{name}", [pattern, subject, *window])
            check_on_match(call, "re.Match.lastindex", operator.attrgetter("lastindex"))
            for group in range(pattern.groups + 1):
                check_on_match(call, "re.Match.span", re.Match.span, group)


@pytest.mark.parametrize(("source", "subject"), ORDINARY)
def test_ordinary_patterns(source, subject):
    pattern = re.compile(source)
    check_searches(pattern, subject)
    check_model("re.Pattern.pattern", operator.attrgetter("pattern"), pattern)
    check_model("re.Pattern.groups", operator.attrgetter("groups"), pattern)
    check_model("operator.truth", operator.truth, pattern)
    for given in (source, pattern):
        check_model("re.compile", re.compile, given)
        for name in SEARCHES:
            check_model(f"re.{name}", function(name), given, subject)
    for count in (-1, 0, 1, 2):
        for prefix, owner, given in [("re", re, source), ("re.Pattern", re.Pattern, pattern)]:
            check_model(f"{prefix}.split", owner.split, given, subject, maxsplit=count)
            check_model(f"{prefix}.sub", owner.sub, given, r"<\g<0>>", subject, count=count)
            check_model(f"{prefix}.subn", owner.subn, given, "", subject, count=count)


@pytest.mark.parametrize("seed", range(8))
def test_random_patterns(seed):
    chance = random.Random(seed)
    modelled = 0
    for _ in range(250):
        source, flags = regex_cases.pattern(chance), chance.choice(regex_cases.FLAGS)
        pattern = compiled(source, flags)
        if not is_modelled(source, flags):
            continue
        assert pattern, source
        modelled += 1
        for _ in range(3):
            subject = regex_cases.subject(chance)
            window = sorted(chance.choices(range(-1, 10), k=chance.choice([0, 0, 0, 1, 2])))
            check_searches(pattern, subject, *window)
            check_model("re.split", re.split, source, subject, flags=flags)
    assert modelled > 200


@pytest.mark.parametrize("seed", range(4))
def test_what_re_refuses_or_warns_of_declines(seed):
    chance = random.Random(seed)
    valid = modelled = 0
    for _ in range(2500):
        source, flags = regex_cases.soup(chance, regex_cases.SYNTAX, 7), chance.choice([0, 0, re.X])
        pattern = compiled(source, flags)
        valid += bool(pattern)
        if is_modelled(source, flags):
            assert pattern, source
            modelled += 1
            check_model("re.findall", re.findall, source, source + regex_cases.subject(chance), flags)
    assert modelled > 0.95 * valid


def test_templates():
    chance = random.Random(0)
    pattern = re.compile(r"(?P<g1>a)|(é)")
    for _ in range(300):
        template = regex_cases.soup(chance, regex_cases.TEMPLATE_PARTS, 4)
        check_model("re.Pattern.sub", re.Pattern.sub, pattern, template, "ba é")
        check_on_match(("re.Pattern.search", [pattern, "ba"]), "re.Match.expand", re.Match.expand, template)
    for _ in range(3000):
        template = regex_cases.soup(chance, regex_cases.TEMPLATE_SYNTAX, 5)
        check_model("re.Pattern.sub", re.Pattern.sub, pattern, template, chance.choice(["ba é", ""]), may_decline=True)


@pytest.mark.parametrize("subject", ["é 日本-12 x", "ab- x", "- a-"])
def test_methods_of_a_match(subject):
    call = ("re.Pattern.search", [re.compile(r"(?P<word>\w+)(-)(?P<number>\d+)?"), subject, 1, 8])
    for key in [0, 1, 2, 3, 4, -1, True, "word", "number", "other"]:
        for name in ["group", "start", "end", "span"]:
            check_on_match(call, f"re.Match.{name}", getattr(re.Match, name), key)
        check_on_match(call, "operator.getitem", operator.getitem, key)
        check_on_match(call, "re.Match.group", re.Match.group, 1, key)
        check_on_match(call, "re.Match.group", re.Match.group, 1, 2, "word", key)
    for name in ["group", "groups", "groupdict", "start", "end", "span"]:
        check_on_match(call, f"re.Match.{name}", getattr(re.Match, name))
    for name in ["groups", "groupdict"]:
        check_on_match(call, f"re.Match.{name}", getattr(re.Match, name), "missing")
    for name in ["lastindex", "lastgroup", "string", "pos", "endpos"]:
        check_on_match(call, f"re.Match.{name}", operator.attrgetter(name))
    check_on_match(call, "operator.truth", operator.truth)


def test_categories_and_case_follow_the_interpreter():
    everything = "".join(map(chr, [*range(0x3400), *range(0xA600, 0xAC00), *range(0xFB00, 0x12000)]))
    for flags in [0, re.I, re.A, re.A | re.I]:
        for source in [r"\w+", r"\d+", r"\s+", r"[^\Wa]+", r"[a-z]+", r"[^\u0100-\u0390]+", r"k|\W", r"\b.", "[À-Þ]"]:
            check_model("re.sub", re.sub, source, "", everything, flags=flags)
    cased = "".join(letter for letter in everything if _sre.unicode_iscased(ord(letter)))
    folds_oddly = [letter for letter in cased if letter.upper().lower() != letter.lower() or len(letter.lower()) > 1]
    for letter in [*folds_oddly, *"iksIKSσΣßẞÅ"]:
        check_model("re.findall", re.findall, letter, cased, re.I)
    check_model("re.findall", re.findall, r"(.)\1", "".join(letter + letter.upper() for letter in cased), re.I)
    assert not any(map(_sre.unicode_iscased, range(0x1F000, sys.maxunicode + 1)))


def test_flags():
    check_model("re.search", re.search, "a", "A", re.I | re.M)
    check_model("re.search", re.search, re.compile("a"), "A", re.I)
    check_model("re.search", re.search, re.compile("é", re.I), "É", 0)
    for flags in [re.L, re.DEBUG, re.A | re.U, 1, -1, 1 << 40, object()]:
        assert not is_modelled("a", flags)


def test_count_by_position_is_left_to_versions_that_warn():
    kind = _native.call_model("re.sub", ["a", "b", "aaa", re.I], {}, False)[:2]
    assert kind == (("no model", None) if sys.version_info >= (3, 13) else ("result", "bba"))


def test_escape():
    check_model("re.escape", re.escape, "".join(map(chr, range(300))))


@pytest.mark.parametrize("source", [r"(a+)+$", r"(?:x{0}){4000000000}", "(" * 500 + ")" * 500])
def test_too_much_work_declines(source):
    assert _native.call_model("re.search", [source, "a" * 60 + "!"], {}, False)[0] == "decline"


def test_other_patterns_and_matches_stay_objects():
    assert _native.call_model("re.Pattern.search", [re.compile(b"a"), "a"], {}, False)[0] == "no model"
    assert _native.call_model("re.Match.group", [re.match("a", "a")], {}, False)[0] == "no model"
