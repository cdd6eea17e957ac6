"""The CSV scanner against `csv.reader(strict=True)`, and the cells against `int` and `float`."""

import csv
import io
import random

import pytest

import augury

pytestmark = pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")

NAMES = ["a", "b", "c"]
AS_TEXT = dict(
    header=False,
    columns=NAMES,
    types=dict.fromkeys(NAMES, str),
    delimiter=",",
    quote='"',
    encoding="utf-8",
    skip_spaces=False,
    skip_empty_rows=False,
)
TUNINGS = [(1, 1 << 19), (2, 1), (3, 50), (4, 1000)]
PIECES = ["x", "yz", "é", "字", " ", ",", '"', "\n", "\r\n", "\r", "1,2,3\n4,5,6\n", "long " * 20, "\0"]


@pytest.fixture(autouse=True)
def uncompiled(tuned):
    """Compiling takes longer than these tests do. Rows are found by the same scan either way."""
    augury.configure(enabled=False)


def written(rng, cells):
    text = io.StringIO()
    csv.writer(text, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])).writerow(cells)
    return text.getvalue()[:-2] + rng.choice(["\n", "\n", "\r\n", "\r"])


def oracle(text):
    """The rows, and the first lines of the failing ones. After broken quoting it goes on with the next line."""
    lines, rows, failed, at = io.StringIO(text, newline="").readlines(), [], [], 0

    def record(start):
        reader = csv.reader(lines[start:], strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return None, 1

    while at < len(lines):
        cells, length = record(at)
        if cells is not None and len(cells) == len(NAMES):
            rows.append({name: cell or None for name, cell in zip(NAMES, cells)})
        elif lines[at].strip():
            failed.append(at + 1)
            if length > 1 and lines[at].count(",") >= 2:
                rest = csv.reader(lines[at + 1 : at + length], strict=True)
                try:
                    length = 1 if len(next(rest)) == len(NAMES) else length
                except csv.Error:
                    pass
        at += length
    return rows, failed


def read(path):
    data = augury.read_csv(path, **AS_TEXT)
    return data.collect(errors="collect"), [failure.line for failure in data.last_run.failures]


@pytest.mark.parametrize("seed", range(12))
def test_well_formed_files(seed, tuned, saved):
    rng = random.Random(seed)
    rows = [["".join(rng.choices(PIECES, k=rng.randrange(4))) for _ in NAMES] for _ in range(400)]
    text = "".join(written(rng, cells) for cells in rows)
    path = saved(text.rstrip("\r\n") if seed % 2 else text)
    for tuning in TUNINGS:
        tuned(*tuning)
        assert read(path) == ([{name: cell or None for name, cell in zip(NAMES, cells)} for cells in rows], [])


@pytest.mark.parametrize("seed", range(40))
def test_files_with_stray_quotes_and_cells(seed, tuned, saved):
    rng = random.Random(seed)
    lines = ["1,2,3\n"]
    for _ in range(150):
        line = written(rng, ["".join(rng.choices(PIECES[:9] + ["abc"] * 20, k=rng.randrange(5))) for _ in NAMES])
        while rng.random() < 0.15:
            at = rng.randrange(len(line))
            line = line[:at] + rng.choice(['"', '"', ",", "\n", ',"', '",']) + line[at + rng.randrange(2) :]
        lines.append(line)
    text = "".join(lines)
    path, expected = saved(text), oracle(text)
    for tuning in TUNINGS:
        tuned(*tuning)
        assert read(path) == expected


def test_a_file_that_workers_read_for_themselves(tuned, saved):
    rng = random.Random(1)
    rows = [[str(number), "line\r\n" * rng.randrange(300), "é" * rng.randrange(1, 9)] for number in range(1500)]
    rows[700][1] = "1,2,3\n" * 30_000
    text = "".join(written(rng, cells) for cells in rows) + "short\n"
    path = saved("\ufeff" + text)
    assert len(text) > 1 << 20
    for tuning in [(1, 1 << 19), (3, 5000)]:
        tuned(*tuning)
        found, failed = read(path)
        assert [[cell or "" for cell in row.values()] for row in found] == rows
        assert failed == [len(text.splitlines())]


@pytest.mark.parametrize(
    "stray", ['2,"open,x', '2,"a"b,x', '2,x,"', '"2,x,y'], ids=["unclosed", "text after", "last", "first"]
)
@pytest.mark.parametrize("later", ["4,x,y", '4,"x",y', '4,x,12"'], ids=["no quotes", "quoted", "inches"])
def test_a_stray_quote_costs_one_row(stray, later, saved):
    if stray == '2,x,"' and later.endswith('"'):
        pytest.skip("these two quotes make a well-formed cell")
    rows, failed = read(saved(f"1,x,y\n{stray}\n3,x,y\n{later}\n5,x,y\n"))
    assert ([row["a"] for row in rows], failed) == (["1", "3", "4", "5"], [2])


def test_a_row_past_the_limit_fails_alone(tuned, saved):
    path = saved("a,b\n1,x\n2," + "y" * 500 + '\n3,"open\n' + "4,z\n" * 200)
    for tuning in TUNINGS:
        tuned(*tuning)
        data = augury.read_csv(path, max_row_size=100)
        assert data.count(errors="collect") == 201
        assert [(f.line, "max_row_size=" in str(f.error)) for f in data.last_run.failures] == [(3, True), (4, True)]


def test_lines_of_text_are_those_of_open(tuned, saved):
    rng = random.Random(2)
    path = saved("".join(rng.choices([*PIECES[:-1], "\x0c", "\u2028"], k=2000)))
    with open(path, encoding="utf-8") as file:
        expected = [line.removesuffix("\n") for line in file]
    for tuning in TUNINGS:
        tuned(*tuning)
        assert augury.read_text(path).collect() == expected


def cells(saved, texts, **options):
    path = saved("n,x\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts)))
    return [row["x"] for row in augury.read_csv(path, **options)]


def test_numbers_are_those_of_int_and_float(saved):
    rng = random.Random(3)
    ints = [str(rng.choice([1, -1]) * rng.randrange(10 ** rng.randrange(1, 25))) for _ in range(3000)]
    assert repr(cells(saved, ints)) == repr(list(map(int, ints)))
    floats = [f"{rng.uniform(-1, 1) * 10 ** rng.randrange(9):.{rng.randrange(12)}f}" for _ in range(3000)]
    floats += ["1.", ".5", "-.5", "1e5", "1E-400", "+2.5", "-0", "-0.0", "nan", "-inf", " 2.5 ", "5e-324", "1234567."]
    assert repr(cells(saved, floats)) == repr(list(map(float, floats)))


@pytest.mark.parametrize(
    "usual, odd",
    [
        (("7", 7), {"2.5": 2.5, "n/a": "n/a", "": None, "007": "007", "TRUE": True, "1_0": "1_0", "-": "-"}),
        (("7", 7), {"1:2": "1:2", "12e345": "12e345", "９": "９", '"8"': 8, "9" * 5000: "9" * 5000}),
        (("0.5", 0.5), {"3": 3.0, "9007199254740993": 9007199254740993, "1.2.3": "1.2.3", ".": ".", "01.5": "01.5"}),
        (("true", True), {"False": False, "1": 1, "yes": "yes"}),
        (("word", "word"), {"1": "1", "2.5": "2.5", "true": "true", '""': None, " x ": " x "}),
        (("", None), {"1": 1, "2.5": 2.5, "x": "x"}),
    ],
    ids=["int", "nearly int", "float", "bool", "str", "empty"],
)
def test_a_cell_that_does_not_fit_is_what_it_is(usual, odd, saved):
    found = cells(saved, [usual[0]] * 1000 + [*odd, usual[0], usual[0]])
    assert repr(found) == repr([usual[1]] * 1000 + [*odd.values(), usual[1], usual[1]])


@pytest.mark.parametrize(
    "texts, options, expected",
    [
        (["1", "2", "007"], {}, ["1", "2", "007"]),
        (["1", "2", "2.5"], {}, [1.0, 2.0, 2.5]),
        (["1", "n/a", "N/A"], {}, [1, "n/a", "N/A"]),
        (["1", "oops", "3"], {}, [1, "oops", 3]),
        (["A1", "22", "B3"], {}, ["A1", "22", "B3"]),
        (["1", "007", "x"], {"types": {"x": int}}, [1, 7, "x"]),
        (["1", "2"], {"types": {"x": float}}, [1.0, 2.0]),
        (["1", "0", "2"], {"types": {"x": bool}}, [True, False, 2]),
        (["1", "2"], {"types": {"x": str}}, ["1", "2"]),
        (["1", "NA", "-1", ""], {"null_values": ["NA", "-1"]}, [1, None, None, None]),
        (['"1,5"', "2"], {"decimal": ","}, [1.5, 2.0]),
    ],
)
def test_the_type_of_a_column(texts, options, expected, saved):
    assert repr(cells(saved, texts, **options)) == repr(expected)


def test_a_stray_quote_before_a_cut_fails_as_it_does_elsewhere(tuned, saved):
    path = saved("".join(f"{n},x,{chr(34) * (n % 4 == 3)}y\n" for n in range(400)))
    reports = []
    for tuning in TUNINGS:
        tuned(*tuning)
        data = augury.read_csv(path, **AS_TEXT)
        assert data.count(errors="collect") == 300
        reports.append([(failure.line, failure.row, str(failure.error)) for failure in data.last_run.failures])
    assert all(report == reports[0] for report in reports)
