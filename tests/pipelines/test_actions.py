"""Actions, failing rows and output files."""

import csv
import datetime
import json
import os
import traceback

import pytest

import augury
from augury import _progress
from child import run_python

TABLE = 'n,note\n1,"two\nlines"\n0,x\n2\n4,y\n'


def inverse(row):
    return 1 / row["n"]


def cells_of(path, **options):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


def test_the_first_failure_raises_with_its_place(saved):
    path = saved(TABLE)
    data = augury.read_csv(path).filter(bool).with_column("inverse", inverse)
    with pytest.raises(ZeroDivisionError) as caught:
        data.collect()
    assert caught.value.__notes__ == [
        f"in step with_column('inverse', inverse), at {path}, line 4\nrow: {{'n': 0, 'note': 'x'}}"
    ]
    frames = traceback.extract_tb(caught.tb)
    assert frames[-1].line == 'return 1 / row["n"]'
    assert "stage" not in [frame.name for frame in frames]
    assert (data.last_run.rows_read, data.last_run.rows_written) == (2, 1)


def test_collected_failures(saved, tmp_path):
    path, log = saved(TABLE), tmp_path / "failures.jsonl"
    data = augury.read_csv(path).map(inverse)
    with pytest.warns(augury.FailedRowsWarning, match="2 of 4 rows failed") as warned:
        assert data.collect(errors="collect", failures_to=log) == [1.0, 0.25]
    assert [warning.filename for warning in warned] == [__file__]
    assert data.last_run.exception_counts == {"ZeroDivisionError": 1, "MalformedRow": 1}
    first, second = map(json.loads, log.read_text().splitlines())
    assert first == {
        "source": str(path),
        "line": 4,
        "step": "map(inverse)",
        "row": {"n": 0, "note": "x"},
        "error": "ZeroDivisionError: division by zero",
    }
    assert (second["line"], second["step"], second["row"]) == (5, "read_csv", "2")


def test_show_the_page_and_progress(saved, tmp_path, capsys, monkeypatch, tuned):
    told = []
    monkeypatch.setattr(_progress.Progress, "update", lambda self, done: told.append((done, self._total)))
    tuned(2, 1000)
    data = augury.read_csv(saved("n\n" + "1000\n" * 1000)).with_column("inverse", inverse)
    data.show(1)
    assert capsys.readouterr().out.split() == ["n", "inverse", "----", "-------", "1000", "0.001"]
    data.count()
    assert len(told) == 5 and told == sorted(told) and told[-1] == (5000, 5002)
    data.last_run.to_html(tmp_path / "run.html")
    assert "1,000 rows read" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_a_thousand_failures_are_kept_and_all_are_written(tmp_path):
    data = augury.from_items([float("nan"), {(): 1}, *["x"] * 1200]).map(int)
    with pytest.warns(augury.FailedRowsWarning):
        assert data.count(errors="collect", failures_to=tmp_path / "log") == 0
    assert len(data.last_run.failures) == 1000
    assert [json.loads(line)["line"] for line in (tmp_path / "log").read_text().splitlines()] == list(range(1, 1203))


def test_stop_iteration_is_a_failure_like_any_other():
    data = augury.from_items([[1], [], [3]]).map(lambda items: next(iter(items)))
    with pytest.raises(StopIteration):
        data.collect()
    for later in data.sort(abs), data.cache(), augury.from_items([{}]).join(data, "key"):
        with pytest.raises(StopIteration):
            later.ignore(TypeError).to_jsonl(os.devnull)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(data)
    with pytest.warns(augury.FailedRowsWarning):
        assert list(data.iterate(errors="collect")) == [1, 3]


def test_an_exit_is_not_collected():
    def leave(_):
        raise SystemExit

    with pytest.raises(SystemExit):
        augury.from_items([1]).map(leave).collect(errors="collect")


@pytest.mark.parametrize("is_known", [True, False], ids=["from the header", "from the row"])
@pytest.mark.parametrize(
    "step", [("select", "nope"), ("drop", "nope"), ("rename", {"nope": "x"}), ("map_column", "nope", str)]
)
def test_an_unknown_column_lists_the_known(step, is_known, saved):
    data = augury.read_csv(saved("a,b\n1,2\n"))
    with pytest.raises(KeyError, match="no column 'nope'; the columns are 'a', 'b'"):
        getattr(data if is_known else data.map(dict), step[0])(*step[1:]).collect()


def test_renaming_never_loses_a_column(saved):
    data = augury.read_csv(saved("a,b\n1,2\n"))
    assert repr(data.rename({"a": "b", "b": "a"}).collect()) == "[{'b': 1, 'a': 2}]"
    with pytest.raises(ValueError, match="two columns named 'b'"):
        data.rename({"a": "b"}).collect()


def test_names_are_never_code(saved):
    name = "\"'}\n{__import__}"
    assert augury.from_items([{}]).with_column(name, len).select(name).collect() == [{name: 0}]


def test_a_key_that_a_filter_adds_is_not_lost(saved, tmp_path):
    data = augury.read_csv(saved("a,b\n1,2\n")).filter(lambda row: row.setdefault("c", 3)).drop("a")
    assert data.collect() == [{"b": 2, "c": 3}]
    with pytest.raises(ValueError, match=r"the keys \['b', 'c'\]"):
        data.to_csv(tmp_path / "out.csv")


def test_nothing_runs_past_what_is_taken():
    seen = []
    data = augury.from_items(range(5000)).filter(lambda n: seen.append(n) or n % 2)
    assert (data.take(0), seen) == ([], [])
    assert (data.take(1000), seen) == (list(range(1, 2000, 2)), list(range(2000)))
    data = augury.from_items(range(5000)).map(lambda n: n // (2000 - n))
    assert len(data.take(2000)) == data.last_run.rows_read == 2000


def test_an_iteration_sees_what_its_loop_changes():
    seen, found = set(), []
    for number in augury.from_items(n // 3 for n in range(3000)).filter(lambda n: n not in seen):
        seen.add(number)
        found.append(number)
    assert found == list(range(1000))


def test_items_keep_their_identity():
    items = [None, "é" * 3, 1 << 70, float("nan"), 0.5, 1000, "text"] * 200 + [[], object()]
    found = augury.from_items(items).map(lambda item: item).collect()
    assert list(map(id, found)) == list(map(id, items))


def test_cells_are_those_of_the_csv_module(tmp_path):
    class Loud(str):
        def __str__(self):
            return "!"

    cells = [None, True, -3, 1 << 70, 1e22, -0.0, float("nan"), "", 'a"b', "a,b", "a\rb", " é\n", b"x", Loud("q")]
    rows = [[*cells, [1, "x"], datetime.date(2024, 1, 2)], [""], [None], ("a", 1)] * 100
    with open(tmp_path / "plain.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    augury.from_items(range(len(rows))).map(rows.__getitem__).to_csv(tmp_path / "out.csv")
    assert cells_of(tmp_path / "out.csv") == cells_of(tmp_path / "plain.csv")


def test_the_first_dict_names_the_columns(tmp_path):
    data = augury.from_items([{"a": "\ud800"}, {"a": 1, "b": 2}, {"b": 4, "a": 3}, {"b": 5}, {"c": 6}, 7])
    with pytest.warns(augury.FailedRowsWarning):
        data.to_csv(tmp_path / "out.csv", delimiter=";", errors="collect")
    assert (tmp_path / "out.csv").read_text() == "a;b\n1;2\n3;4\n;5\n"
    assert [(failure.line, failure.step) for failure in data.last_run.failures] == [(n, "to_csv") for n in (1, 5, 6)]


def test_formulas_can_be_escaped(tmp_path):
    augury.from_items([{"=a": "=1,2", "b": -1, "c": "@x", "d": -(1 << 70)}]).to_csv(
        tmp_path / "out.csv", escape_formulas=True
    )
    assert cells_of(tmp_path / "out.csv") == [["'=a", "b", "c", "d"], ["'=1,2", "-1", "'@x", str(-(1 << 70))]]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.csv.zst"])
@pytest.mark.parametrize("count", [0, 3])
def test_what_is_written_can_be_read(name, count, tmp_path):
    rows = [{"n": number, "text": "é,\n"} for number in range(count)]
    augury.from_items(rows).to_csv(tmp_path / name)
    assert augury.read_csv(tmp_path / name).collect() == rows


def test_a_file_is_replaced_whole_or_not_at_all(saved, tmp_path):
    path = saved("n\n1\n0\n")
    path.chmod(0o640)
    link = tmp_path / "link.csv"
    link.symlink_to(path)
    with pytest.raises(ZeroDivisionError):
        augury.read_csv(path).map(inverse).to_csv(link)
    assert (path.read_text(), sorted(os.listdir(tmp_path))) == ("n\n1\n0\n", ["in.csv", "link.csv"])
    augury.read_csv(path).map_column("n", float).to_csv(link)
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("n\n1.0\n0.0\n", 0o640, True)


def test_a_full_disk_and_ctrl_c_leave_the_old_file(saved, tmp_path):
    path = saved("old\n")
    printed = run_python(
        f"""
        import os, resource, signal, threading, time
        import augury

        def spin(n):
            while n == 5000:
                pass
            return n

        def interrupt():
            while len(os.listdir({str(tmp_path)!r})) == 1:
                time.sleep(0.01)
            # The new file is there. The outcome is the same if the job has not reached its endless row by then.
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGINT)

        try:
            threading.Thread(target=interrupt, daemon=True).start()
            augury.from_items(range(9000)).map(spin).to_csv({str(path)!r}, errors="collect")
        except KeyboardInterrupt:
            print("interrupted")

        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            augury.from_items(["x" * 1000] * 200).to_csv({str(path)!r}, errors="collect")
        except OSError as error:
            print(error.strerror)
        """
    )
    assert printed.splitlines() == ["interrupted", "File too large"]
    assert (path.read_text(), os.listdir(tmp_path)) == ("old\n", ["in.csv"])


@pytest.mark.parametrize("action", ["to_csv", "to_jsonl"])
def test_the_failures_cannot_replace_the_output(action, saved, tmp_path):
    path = saved("old", "out")
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(ValueError, match="failures_to is the output file"):
        getattr(augury.from_items([1]), action)(path, errors="collect", failures_to=tmp_path / "link")
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 2
