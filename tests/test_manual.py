"""The pages of the manual that need no other engine. Each of the others is run by the tests of its subject."""

import re
import runpy
import textwrap

import pytest

import augury
from child import run_python
from manual import PAGES, ROOT, as_script, blocks, run_examples


def run_page(page, folder, epilogue=""):
    return run_python(f"import os; os.chdir({str(folder)!r})", as_script(page), epilogue)


@pytest.mark.parametrize(
    ("page", "function"), [("../README.md", "collatz_steps"), ("functions.md", "digit_sum"), ("arrays.md", "diffuse")]
)
def test_an_example_runs_as_machine_code(page, function, tmp_path):
    run_page(page, tmp_path, f"assert {function}.llvm_ir(), {function}.explain()")


def test_the_tutorial(tmp_path):
    assert "calls CPython" in run_page("tutorial.md", tmp_path)


def test_the_page_on_tuplex(tmp_path):
    run_page("tuplex.md", tmp_path, "assert len(shares.collect()) == 2")


def test_the_page_on_pipelines(tmp_path):
    (tmp_path / "orders").mkdir()
    rows = ["id,city,status,price,quantity", "1,Ely,shipped,2.5,2", "2,Ely,lost,1.0,1", "3,Ely,shipped,0.5,4"]
    (tmp_path / "orders" / "may.csv").write_text("\n".join(rows))
    run_page("pipelines.md", tmp_path, "assert revenue.collect() == [{'city': 'Ely', 'revenue': 7.0}]")
    assert (tmp_path / "totals.csv").read_text().split() == ["id,city,total", "1,Ely,5.0", "3,Ely,2.0"]


def test_the_page_on_native_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("native-code.md") == 4


def test_the_page_on_specializing():
    assert run_examples("specialize.md") == 2


def test_the_stages_that_the_architecture_shows():
    @augury.jit(eager=True)
    def twice(x):
        return x + x

    assert [twice(n) for n in range(3)] == [0, 2, 4]
    (typed,), (llvm,) = blocks("architecture.md", "text"), blocks("architecture.md", "llvm")
    assert textwrap.dedent(typed).partition("\n")[2].strip() in twice.ir()
    assert all(line.strip() in twice.llvm_ir() for line in llvm.splitlines())


@pytest.mark.parametrize(
    ("language", "path"),
    [
        ("rust", "crates/runtime/src/models/text/pad.rs"),
        ("python", "tests/models/test_text.py"),
        ("text", "tests/fuzz/grammar.txt"),
    ],
)
def test_the_page_on_models_quotes_the_source(language, path):
    quotes, source = blocks("models.md", language), (ROOT / path).read_text(encoding="utf-8")
    assert quotes
    assert [quote for quote in quotes if quote.strip() not in source] == []


@pytest.mark.parametrize(
    ("script", "file", "current"),
    [("make_chart", "CHART", "current_chart"), ("make_native_table", "PAGE", "current_page")],
)
def test_what_is_generated_is_current(script, file, current):
    names = runpy.run_path(str(ROOT / "docs" / f"{script}.py"))
    assert names[file].read_text(encoding="utf-8") == names[current](), "run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
