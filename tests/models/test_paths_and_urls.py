"""`posixpath` and `urllib.parse`."""

import itertools
import os
import posixpath
import urllib.parse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check_model

from oracle import check, define

PATHS = ["".join(letters) for size in range(6) for letters in itertools.product("/.é", repeat=size)]
PIECES = [
    *"%+ &=/~;aZé€😀\ud800\0",
    "%41",
    "%2b",
    "%C3",
    "%A9",
    "%e2%82",
    "%AC",
    "%ED%A0",
    "%F0%9F",
    "%ff",
    "%4",
    "a=1",
]


@pytest.mark.parametrize("name", ["basename", "dirname", "split", "splitext", "isabs"])
def test_parts_of_a_path(name):
    for path in [*PATHS, "/data/report.tar.gz"]:
        check_model(f"posixpath.{name}", getattr(posixpath, name), path)


def test_join():
    check_model("os.fspath", os.fspath, "a/b")
    for count in range(1, 5):
        for parts in itertools.product(["", "/", "a", "é/", "/b"], repeat=count):
            check_model("posixpath.join", posixpath.join, *parts)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text())
def test_urls(text):
    def check(name, **options):
        check_model(f"urllib.parse.{name}", getattr(urllib.parse, name), text, **options, may_decline="\ud800" in text)

    for name in ("quote", "quote_plus", "unquote", "unquote_plus", "parse_qs", "parse_qsl"):
        check(name)
    for name in ("quote", "quote_plus"):
        check(name, safe="+ é%")
    for name in ("parse_qs", "parse_qsl"):
        check(name, keep_blank_values=True)


URL_PIECES = [*"/:?#@;[] \t\x01é℀1+A", "//", "http:", "Git+ssh:", "a.b", "x=1"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(URL_PIECES), max_size=8).map("".join))
def test_the_parts_of_a_url(url):
    for name in ("urlsplit", "urlparse"):
        is_usual = not set(url) & set(";[] \t\x01é℀1+")
        check_model(f"urllib.parse.{name}", getattr(urllib.parse, name), url, may_decline=not is_usual)


@pytest.mark.parametrize("function", [urllib.parse.urlsplit, urllib.parse.urlparse])
def test_compiled_code_splits_a_url_itself(function):
    split = define("def f(url): return split(url)", split=function)
    check(split, ("HTTPS://me@example.com:80/é?q=1#top",), ("/a/b",), ("",))
    check(split, *[(url,) for url in ("//a", "//[::1]/", "//[", "http://a/b;c", b"//a", None)], native=False)


def test_a_replaced_class_of_results_is_used(monkeypatch):
    class Parts(tuple):
        pass

    class ParseResult(urllib.parse.ParseResult):
        def __new__(cls, *parts):
            return Parts(parts)

    split = define("def f(url): return split(url)", split=urllib.parse.urlparse)
    fast = check(split, ("//a",), ("//b",))
    monkeypatch.setattr(urllib.parse, "ParseResult", ParseResult)
    assert type(fast("//a")) is Parts


@pytest.mark.parametrize("fields", [{}, {"": ""}, {"a b": "é&=", 1: 2.5, "n": None}, {"list": [1, "a"], "t": True}])
def test_urlencode(fields):
    check_model("urllib.parse.urlencode", urllib.parse.urlencode, fields)
    check_model("urllib.parse.urlencode", urllib.parse.urlencode, {**fields, "b": b"\xff"}, may_decline=True)
