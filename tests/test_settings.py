"""`configure` and the AUGURY_* variables."""

import os

import pytest

import augury
from augury import _settings
from child import run_python


@pytest.fixture(autouse=True)
def restored():
    before = _settings.current()
    yield
    augury.configure(**vars(before) | {"cache": before.cache or False})


def test_only_what_is_given_changes(tmp_path):
    before = _settings.current()
    augury.configure(threads=3, cache=tmp_path)
    assert vars(_settings.current()) == vars(before) | {"threads": 3, "cache": str(tmp_path)}
    augury.configure(cache=False, verify=True)
    assert vars(_settings.current()) == vars(before) | {"threads": 3, "cache": None, "verify": True}


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("threads", 0, ValueError),
        ("threads", 10**30, ValueError),
        ("threads", 2.0, TypeError),
        ("threads", True, TypeError),
        ("cache", 5, TypeError),
        ("cache", "", ValueError),
        ("verify", "no", TypeError),
        ("enabled", 2, TypeError),
    ],
)
def test_a_bad_value_is_named_and_changes_nothing(name, value, error):
    before = _settings.current()
    with pytest.raises(error, match=name):
        augury.configure(**{"threads": before.threads + 1, name: value})
    assert _settings.current() == before


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("threads", " 5", 5),
        ("cache", "0", None),
        ("cache", os.sep, os.sep),
        ("verify", "On", True),
        ("enabled", "0", False),
    ],
)
def test_variables(monkeypatch, name, text, value):
    monkeypatch.setenv(f"AUGURY_{name.upper()}", text)
    assert getattr(_settings._from_environment(), name) == value


def test_there_is_a_thread_for_each_cpu_that_may_be_used(monkeypatch):
    monkeypatch.delenv("AUGURY_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1, 4, 5})
    assert _settings._from_environment().threads == 3


@pytest.mark.parametrize(("name", "text"), [("THREADS", "many"), ("THREADS", "0"), ("ENABLED", "maybe")])
def test_a_bad_variable_is_named(monkeypatch, name, text):
    monkeypatch.setenv(f"AUGURY_{name}", text)
    with pytest.raises(ValueError, match=f"AUGURY_{name}"):
        _settings._from_environment()


def test_import_reads_the_variables_and_nothing_heavy():
    script = """
        import sys, augury
        print(augury._settings.current().threads, {"llvmlite", "numpy", "inspect"} & sys.modules.keys())
    """
    assert run_python(script, AUGURY_THREADS="7") == "7 set()\n"
