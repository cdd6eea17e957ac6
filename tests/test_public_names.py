"""A public name is a promise. So each one is in the manual, and none gets out by accident."""

import importlib
import pkgutil
import re

import pytest

import augury
from augury import tuplex
from manual import PAGES

HOSTS = ["duckdb", "pandas", "polars", "spark"]


def public(value):
    builtin = next(base for base in type(value).__mro__ if base in (str, tuple, object))
    return {name for name in dir(value) if not name.startswith("_") and not hasattr(builtin, name)}


@pytest.fixture(scope="module")
def documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]*`", manual, re.DOTALL))))


def test_the_package_has_only_what_it_lists():
    modules = {module.name for module in pkgutil.iter_modules(augury.__path__) if not module.name.startswith("_")}
    assert modules == {*HOSTS, "tuplex"}
    assert all(hasattr(augury, name) for name in augury.__all__)
    assert {name for name in vars(augury) if not name.startswith("_")} - modules == set(augury.__all__)


@pytest.mark.parametrize("name", ["augury", *(f"augury.{name}" for name in [*HOSTS, "tuplex"])])
def test_the_names_of_a_module_are_in_the_manual(name, documented):
    assert set(importlib.import_module(name).__all__) - documented == set()


def test_the_attributes_of_what_is_returned_are_in_the_manual(documented):
    fast, builder, context = augury.jit(lambda x: x), augury.Builder("int64(int64)"), tuplex.Context()
    values = [fast, fast.stats(), fast.explain(), augury.specialize(lambda x: x, x=1).__wrapped__]
    values += [augury.Vec4(0, 0, 0, 0), augury.cfunc(lambda x: x, "double(double)")]
    values += [builder, builder.block(), builder.variable(int), *builder.arguments]
    builder.ret(0)
    values += [builder.compile(), context, context.metrics, context.parallelize([1])]

    data = augury.from_items(["x"]).map(int)
    with pytest.warns(augury.FailedRowsWarning):
        data.count(errors="collect")
    run = data.last_run
    values += [data, data.explain(), run, *run.failures, *run.steps, *run.stages]
    assert [(type(value), name) for value in values for name in public(value) - documented] == []
