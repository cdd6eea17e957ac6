"""The models of `json` and `ast.literal_eval`, against CPython."""

import ast
import collections
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import check_model

from augury import _native

TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\"'\\/\b\f\n\x7f\ud83d\ude00ab"), max_size=20)
FINITE = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
SCALARS = FINITE | st.floats()
JSON_PARTS = [
    *'[[]]{{}}"""",,::  \t\n\f\\-+.eE0019aé\0\ufeff',
    *r'null true false NaN Infinity "a" "a": \u \ud83d \ude00 \u00E9 \n \/ 1e999'.split(),
    "1234567890" * 3,
]
LITERAL_PARTS = [
    *"[[]]{}(())''\",,,::  \t\n\\-+.eEj_0019bé#\0\ud800",
    *r"None True False 'a' 1: \x4 \u00e9 \U00110000 \n \0 1e999 123456789012345678901234567890".split(),
]


def nests(leaves, keys):
    def extend(inner):
        items = st.lists(inner, max_size=4)
        return items | items.map(tuple) | st.dictionaries(keys, inner, max_size=4)

    return st.recursive(leaves, extend, max_leaves=10)


def soups(parts, count):
    chance = random.Random(0)
    return ["".join(chance.choices(parts, k=chance.randint(0, 6))) for _ in range(count)]


def mutants(text, parts, count):
    chance = random.Random(0)
    places = [chance.randrange(len(text)) for _ in range(count)]
    return [text[:place] + chance.choice(["", *parts]) + text[place + chance.randrange(3) :] for place in places]


@given(nests(SCALARS, TEXT), st.booleans(), st.sampled_from([None, 1, "\t"]))
def test_loads(value, ensure_ascii, indent):
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=indent)
    check_model("json.loads", json.loads, text)
    check_model("json.loads", json.loads, text.encode(errors="replace"))


def test_loads_fails_where_json_does():
    document = r'{"a": [1, -0, 2.5e-3, {"b": null}], "long enough \ud83d\ude00 \" text": "x", "a": -Infinity}'
    for text in soups(JSON_PARTS, 6000) + mutants(document, JSON_PARTS, 3000):
        check_model("json.loads", json.loads, text)
        check_model("json.loads", json.loads, text, strict=False)
        check_model("json.loads", json.loads, text.encode(), may_decline=True)


@pytest.mark.parametrize("document", [None, 1, 2.5, ["1"], {}])
def test_loads_of_what_is_no_text(document):
    check_model("json.loads", json.loads, document)


def test_loads_gives_the_one_nan():
    assert _native.call_model("json.loads", ["[NaN]"], {}, False)[1] == json.loads("[NaN]")


@pytest.mark.parametrize("document", ["[" * 5000, "1" * 5000, "1" * 5000 + ".", "1".encode("utf-16"), b'"\xff"'])
def test_loads_declines(document):
    assert _native.call_model("json.loads", [document], {}, False)[0] == "decline"


OPTIONS = {
    "ensure_ascii": st.booleans(),
    "allow_nan": st.booleans(),
    "indent": st.sampled_from([None, -1, 0, 2, "\t", "é"]),
    "separators": st.sampled_from([None, (",", ":"), [" ,", "é"]]),
    "default": st.just(str),
}


@given(nests(SCALARS, SCALARS), st.fixed_dictionaries({}, optional=OPTIONS))
def test_dumps(value, options):
    check_model("json.dumps", json.dumps, value, **options)


@given(nests(FINITE, TEXT) | nests(FINITE, st.integers(-99, 99) | st.booleans()))
def test_dumps_sorts_keys(value):
    check_model("json.dumps", json.dumps, value, sort_keys=True)


def test_dumps_of_other_mappings():
    check_model("json.dumps", json.dumps, [collections.Counter("abb"), collections.defaultdict(list, a=[])])


def test_dumps_declines():
    cycle = []
    cycle.append(cycle)
    for value in [cycle, {1}, b"", object(), {(): 1}, {1: 1, "a": 2}, 10**5000]:
        assert _native.call_model("json.dumps", [value], {"sort_keys": True}, False)[0] == "decline"


@given(nests(FINITE, FINITE | st.tuples(FINITE)))
def test_literal_eval_reads_what_repr_writes(value):
    check_model("ast.literal_eval", ast.literal_eval, repr(value))


def test_literal_eval_of_other_text():
    literal = r"""{'a': [1, -0.0, 2.5e-3, (None,)], "it's \x41\n": (), 1: (True), 1.0: {}}"""
    for text in soups(LITERAL_PARTS, 6000) + mutants(literal, LITERAL_PARTS, 3000):
        if _native.call_model("ast.literal_eval", [text], {}, False)[0] != "decline":
            check_model("ast.literal_eval", ast.literal_eval, text)
