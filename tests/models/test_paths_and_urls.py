"""`posixpath` and `urllib.parse`."""

import itertools
import os
import posixpath
import urllib.parse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check_model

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
