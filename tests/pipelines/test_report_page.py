"""The page tells what the run did, and users' text in it stays text."""

from html.parser import HTMLParser

import pytest

import augury
from augury._page import write_page

pytestmark = pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")


class Page(HTMLParser):
    def __init__(self, data, folder):
        super().__init__()
        self.tags, self.rows, self.text, self._is_in_cell = set(), [], "", False
        data.count(errors="collect")
        write_page(data.last_run, folder / "run.html")
        self.feed((folder / "run.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.update([tag], dict(attributes))
        self.rows += [[]] * (tag == "tr")
        self._is_in_cell |= tag == "td"

    def handle_endtag(self, tag):
        self._is_in_cell = False

    def handle_data(self, text):
        self.text += text
        if self._is_in_cell:
            self.rows[-1].append(text)


def inverse(n):
    return 1 / n


def test_the_page_has_the_plan_the_counts_and_the_failures(saved, tmp_path):
    path = saved("n\n4\n0\n7\nx\n2\n")
    data = augury.read_csv(path).filter(lambda row: row["n"] != 7).map_column("n", inverse).ignore(TypeError)
    page = Page(data, tmp_path)
    assert data.last_run.plan in page.text
    assert "2 written 1 filtered 1 ignored 1 failed" in page.text and "5 interpreted" in page.text
    assert ["map_column('n', inverse)", "1", "4", "2", "0", "1", "0", "1"] in page.rows
    assert ["ZeroDivisionError", "1"] in page.rows
    assert f"{data.last_run.stages[0].seconds:.3f}" in page.text
    assert f"{path}, line 3" in page.text and "{'n': 0}" in page.text and "return 1 / n" in page.text
    assert not page.tags & {"script", "link", "src", "href"}


def test_users_text_stays_text(saved, tmp_path):
    markup = "<u onclick=x>&amp;"

    def fail(cell):
        raise type(markup, (Exception,), {})(f"</pre>{cell}\ud800\0\u202e")

    fail.__name__ = markup
    page = Page(augury.read_csv(saved(f"{markup},n\n{markup},1\n", f"{markup}.csv")).map_column(markup, fail), tmp_path)
    assert not page.tags & {"u", "onclick"}
    assert rf"{markup}: </pre>{markup}\ud800\x00\u202e" in page.text and f"{markup}.csv, line 2" in page.text


def test_many_failures_and_long_messages_are_cut(tmp_path):
    def fail(n):
        raise ValueError("x" * (10**6 if n == 0 else 1))

    page = Page(augury.from_items(range(1200)).map(fail), tmp_path)
    assert "the first 1,000 of 1,200" in page.text and "characters left out" in page.text
    assert len(page.text) < 10**6


def test_a_run_without_rows(tmp_path):
    page = Page(augury.from_items([]), tmp_path)
    assert "0 rows read" in page.text and "No row failed." in page.text


def test_a_row_that_cannot_be_shown(tmp_path):
    assert "item 1" in Page(augury.from_items([10**5000]).map(len), tmp_path).text
