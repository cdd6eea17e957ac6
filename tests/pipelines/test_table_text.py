"""Rows as a table of text."""

import collections
import datetime
import textwrap
import types

import pytest
from wcwidth import wcswidth

from augury._show import WIDEST_CELL, table_text


def check(rows, expected, width=80):
    assert table_text(rows, width) == textwrap.dedent(expected).strip("\n")


def test_numbers_go_right_and_text_goes_left():
    rows = [{"city": "Salem", "price": 410_000, "sold": True}, {"city": None, "price": 0.5, "sold": False}]
    expected = """
        city    price  sold
        -----  ------  -----
        Salem  410000  True
        None      0.5  False
    """
    check(rows, expected)


def test_text_that_could_be_taken_for_something_else_has_quotes():
    rows = [{"a": 7, "b": ""}, {"a": "7", "b": "None"}, {"a": None, "b": " x"}, {"b": "7"}]
    expected = """
        a     b
        ----  ------
        7     ''
        '7'   'None'
        None  ' x'
              7
    """
    check(rows, expected)


def test_named_tuples_and_mappings_have_the_columns_that_a_table_would():
    rows = [collections.namedtuple("Point", "x y")(1, 2), types.MappingProxyType({"y": 3})]
    assert table_text(rows) == table_text([{"x": 1, "y": 2}, {"y": 3}])


def test_rows_that_are_not_dicts():
    expected = """
        column_1  column_2          value
        --------  ----------------  ----------
               1  {'b': 1, 'a': 2}
               2
                                    2024-02-29
    """
    check([(1, {"b": 1, "a": 2}), [2], datetime.date(2024, 2, 29)], expected)


def test_no_rows_and_no_columns():
    assert table_text([]) == "(no rows)"
    assert table_text([{}, ()]) == "(2 empty rows)"


@pytest.mark.parametrize(
    "text", ["東京", "e\u0301", "👩\u200d🔬", "東" * 99, "a" + "東" * 99, "x" * 10**6, "\u0301" * 999], ids=len
)
def test_the_next_column_lines_up(text):
    lines = table_text([{"name": text, "n": 1}, {"name": "plain", "n": 2}], 80).splitlines()
    assert len({wcswidth(line) for line in lines}) == 1
    assert wcswidth(lines[2]) <= WIDEST_CELL + 3 and ("…" in lines[2]) == (len(text) > 10)


def test_control_characters_are_shown_and_not_obeyed():
    assert table_text([{"a\tb": "\x1b[2J\r\n\u202e\ud800"}], 80).splitlines()[::2] == [
        r"a\tb",
        r"\x1b[2J\r\n\u202e\ud800",
    ]


def test_text_is_cut_to_fit_but_numbers_are_not():
    expected = """
        text                              n
        --------------  -------------------
        abcdefghijklm…  0.30000000000000004
    """
    check([{"text": "abcdefghijklmnopqrstuvwxyz", "n": 0.1 + 0.2}], expected, width=35)


def test_columns_without_room_go_on_below():
    row = {f"column {n}": n for n in range(30)}
    lines = table_text([row], 50).splitlines()
    assert max(map(len, lines)) <= 50
    assert " ".join(lines[2::4]).split() == list(map(str, row.values()))


def test_values_that_cannot_be_shown():
    class Shy:
        def __repr__(self):
            raise RuntimeError

    loop = []
    loop.append(loop)
    line = table_text([{"shy": Shy(), "huge": 10**5000, "loop": loop}], 200).splitlines()[2]
    assert "<Shy" in line and "<int>" in line and "[[[" in line
