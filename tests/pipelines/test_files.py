"""Files as people save them read the same as clean ones, or fail with the cause and the cure."""

import gzip
import itertools

import pytest

import augury

CLEAN = 'id,name,price\n1,"Zoë, Inc",2.5\n2,12" nail,10.25\n3,Bob,\n'
ROWS = [
    {"id": 1, "name": "Zoë, Inc", "price": 2.5},
    {"id": 2, "name": '12" nail', "price": 10.25},
    {"id": 3, "name": "Bob", "price": None},
]
SEMICOLONS = 'id;name;price\n1;Zoë, Inc;2,5\n2;12" nail;10,25\n3;Bob;\n'


def zstd(data):
    """One frame that holds `data` as it is."""
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


SAVED_AS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decimal commas": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=:\n" + SEMICOLONS.replace(";", ":"),
    "title": "Prices, 2024\n\n" + SEMICOLONS,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "notes": "# Exported: today\n# From: here, there, elsewhere, beyond\nOwner,me\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n  \n2") + ",,\n\n",
    "spaces around names": CLEAN.replace("id,name,price", " id , name,price\xa0"),
    "spaces after delimiters": 'id, name, price\n1, "Zoë, Inc", 2.5\n2, 12" nail, 10.25\n3, Bob, \n',
    "single quotes": CLEAN.replace('"Zoë, Inc"', "'Zoë, Inc'").replace("id,name,price", "'id','name','price'"),
    "delimiter after each line": CLEAN.replace("\n", ",\n"),
    "delimiter after each row": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "no final newline": CLEAN.rstrip("\n"),
    "gzip": gzip.compress(CLEAN[:20].encode(), mtime=0) + gzip.compress(CLEAN[20:].encode(), mtime=0),
    "zstd": zstd(CLEAN[:20].encode()) + zstd(CLEAN[20:].encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_same_table(way, saved):
    assert repr(augury.read_csv(saved(SAVED_AS[way])).collect()) == repr(ROWS)


@pytest.mark.parametrize(
    "content, options, expected",
    [
        ("", {}, []),
        ("\n\n", {}, []),
        ("a,b\n", {}, []),
        ("a,a,,a_2\n1,2,3,4\n", {}, [{"a": 1, "a_3": 2, "column_3": 3, "a_2": 4}]),
        (",x\n0,a\n1,b\n", {}, [{"column_1": 0, "x": "a"}, {"column_1": 1, "x": "b"}]),
        ("1,x\n2,y\n", {}, [{"column_1": 1, "column_2": "x"}, {"column_1": 2, "column_2": "y"}]),
        ("1,2\n3,4\n", {"header": True}, [{"1": 3, "2": 4}]),
        ("land,2023,2024\nx,5,6\n", {}, [{"land": "x", "2023": 5, "2024": 6}]),
        ("a,b\n", {"header": False}, [{"column_1": "a", "column_2": "b"}]),
        ("a,b\n1,2\n", {"columns": ["x", "y"]}, [{"x": 1, "y": 2}]),
        ("a,b\n", {"columns": ["x", "y"]}, [{"x": "a", "y": "b"}]),
        ("a,b\n1,2\n,\n", {}, [{"a": 1, "b": 2}, {"a": None, "b": None}]),
        ('a\n1\n\n""\n', {}, [{"a": 1}, {"a": None}]),
        ("tags\nx;y\nz;w\n", {}, [{"tags": "x;y"}, {"tags": "z;w"}]),
        ("# Exported: today\n# By: me\na,b\nx,y\n", {}, [{"a": "x", "b": "y"}]),
        ("#,b\nx,y\n", {}, [{"#": "x", "b": "y"}]),
        ("a;b\n0,5;1.500\n", {}, [{"a": 0.5, "b": "1.500"}]),
        ("a;b\n1,234;x\n", {}, [{"a": "1,234", "b": "x"}]),
        ("x,y\na,b\n1,2\n", {"skip_rows": 1}, [{"a": 1, "b": 2}]),
        ('a\tb\n"x" y\t1\n', {"quote": ""}, [{"a": '"x" y', "b": 1}]),
        ("a b\n1 2\n", {"delimiter": " "}, [{"a": 1, "b": 2}]),
        ("a\nПривет\n".encode("cp1251"), {"encoding": "cp1251"}, [{"a": "Привет"}]),
        ("a\n日本語\n".encode("sjis"), {"encoding": "shift-jis"}, [{"a": "日本語"}]),
        (b"a\nx\x80\n", {"encoding": "latin-1"}, [{"a": "x\x80"}]),
    ],
)
def test_headers_and_options(content, options, expected, saved):
    assert repr(augury.read_csv(saved(content), **options).collect()) == repr(expected)


TEXTS = ["a{0}b{0}c", "x{0} y{0} z{0} 7", 'Mozilla (X11{0} "Linux"{0} rv:1)', "x{0}y{0}z\n1{0}2{0}3\n4{0}5{0}6"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("delimiter, inner", itertools.permutations(",;\t|", 2))
def test_another_delimiter_in_every_row_is_text(delimiter, inner, text, tmp_path):
    rows = [{"id": n, "tags": text.format(inner)} for n in range(3)]
    augury.from_items(rows).to_csv(tmp_path / "out.csv", delimiter=delimiter)
    assert augury.read_csv(tmp_path / "out.csv").collect() == rows


def test_a_bad_row_does_not_change_the_delimiter(saved):
    data = augury.read_csv(saved("id,tags\n" + "1,a|b|c\n" * 9 + "2,,a|b|c\n")).ignore(augury.MalformedRow)
    assert data.collect() == [{"id": 1, "tags": "a|b|c"}] * 9


@pytest.mark.parametrize(
    "content, first",
    [
        ("1,5;2,5\n3,5;4,5\n5,5;6,5\n", [1.5, 2.5]),
        ("1,5;x\n3,5;y\n5,5;z\n", [1.5, "x"]),
        ("Smith, J, Jr\t1\nDoe, K, Sr\t2\nRoe, L, Jr\t3\n", ["Smith, J, Jr", 1]),
        ("1,a|b|c\n2,d|e|f\n3,g|h|i\n", [1, "a|b|c"]),
        ('1,"a;b;c"\n2,"d;e;f"\n3,"g;h;i"\n', [1, "a;b;c"]),
        ("x,n/a\ny,1\nz,3\n", ["x", "n/a"]),
        ("x,,\ny,1,2\nz,3,4\n", ["x", None, None]),
        ("2024-01-31,x\n2024-02-01,y\n2024-02-02,z\n", ["2024-01-31", "x"]),
        ("007,x\n012,y\n345,z\n", ["007", "x"]),
        ("sample,Na\nx,1\ny,2\nz,3\n", ["x", 1]),
        ("tags\na|b|c\nd|e|f\ng|h|i\n", ["a|b|c"]),
        ("Prices, 2024\nname;price\nx;1,5\ny;2,5\nz;3,5\n", ["x", 1.5]),
    ],
)
def test_the_first_of_three_rows(content, first, saved):
    rows = augury.read_csv(saved(content)).collect()
    assert len(rows) == 3 and list(rows[0].values()) == first


@pytest.mark.parametrize(
    "content, options, error, message",
    [
        ("a\nПривет, мир\n".encode("cp1251"), {}, ValueError, "line 2 .* encoding="),
        ("a\n".encode("utf-32"), {}, ValueError, "UTF-32"),
        (b"a\nx\xff\n", {"encoding": "utf-8"}, augury.MalformedRow, "encoding="),
        (b"PK\x03\x04", {}, ValueError, "Excel"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], {}, OSError, "in.csv"),
        (zstd(CLEAN.encode())[:-5], {}, OSError, "cut short"),
        ("a,b,c\n1,2\n3,4\n", {}, augury.MalformedRow, "has 2 cells, but the table has 3"),
        ("a,b\n1,2,3\n4,5,6\n", {}, augury.MalformedRow, "has 3 cells"),
        ('"a,b\n1,2\n', {}, ValueError, "line 1.*quote="),
        (CLEAN, {"types": {"cost": int}}, ValueError, "cost.*price"),
        (CLEAN, {"columns": ["x"], "header": True}, ValueError, "1 names, but the header has 3"),
        (CLEAN, {"delimiter": "::"}, ValueError, "one ASCII character"),
        (CLEAN, {"encoding": "klingon"}, LookupError, "klingon"),
        (CLEAN, {"types": {"id": list}}, ValueError, "int, float, bool or str"),
    ],
)
def test_a_refusal_names_the_cause(content, options, error, message, saved):
    with pytest.raises(error, match=message):
        augury.read_csv(saved(content), **options).collect()


def test_several_files(saved, tmp_path):
    saved("", "parts/0.csv")
    saved("a,b\n", "parts/1.csv")
    first = saved("a,b\n1,x\n", "parts/2.csv")
    second = saved("b;a\n7;2\n;3;4\n".encode("utf-16"), "parts/3 [copy].csv")
    for path in [tmp_path / "parts" / "*.csv", [first, str(second)]]:
        data = augury.read_csv(path)
        with pytest.warns(augury.FailedRowsWarning):
            assert repr(data.collect(errors="collect")) == repr([{"a": 1, "b": "x"}, {"a": 2, "b": "7"}])
        assert data.last_run.failures[0][:4] == (str(second), 3, "read_csv", ";3;4")
    with pytest.raises(ValueError, match=r'other.csv: the columns are \["a", "c"\]'):
        augury.read_csv([first, saved("a,c\n1,2\n", "other.csv")]).collect()


@pytest.mark.parametrize("read", [augury.read_text, augury.read_jsonl])
def test_a_line_past_the_limit_fails(read, saved):
    data = read(saved("1\n" * 1000 + "2" * 11 + "\n" + "3" * 10), max_row_size=10)
    with pytest.warns(augury.FailedRowsWarning, match="line 1001: MalformedRow.*max_row_size="):
        assert data.count(errors="collect") == 1001


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone.csv"):
        augury.read_csv(tmp_path / "gone.csv").collect()
    with pytest.raises(FileNotFoundError, match="No file matches"):
        augury.read_text(tmp_path / "*.log").collect()
    with pytest.raises(IsADirectoryError, match="name its files"):
        augury.read_csv(tmp_path).collect()


def test_explain_tells_what_was_detected(saved):
    plan = augury.read_csv(saved("Prices\n" + SEMICOLONS)).filter(bool).drop("name").explain()
    for fact in [
        "delimiter: ';'",
        "decimal: ','",
        "skip_rows: 1",
        "price: float",
        "filter(bool)",
        "columns: id, price",
    ]:
        assert fact in plan
