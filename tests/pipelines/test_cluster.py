"""Pipelines on worker processes, against the same pipelines here."""

import csv
import dataclasses
import gzip
import itertools
import json
import operator
import os
import random
import signal
import sys
import threading
import time

import dask
import distributed
import polars
import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest
from plain_pipeline import with_steps
from test_random_pipelines import dirty_table, random_plan

import augury
from augury import _sources
from augury._cluster import pickling
from augury._cluster.splits import File
from manual import run_examples

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")]

WORKERS = 2
ROWS = 50_000
"""Enough for more than a megabyte, below which a file is one split."""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    patient = {"distributed.comm.timeouts.connect": "120s", "distributed.worker.profile.enabled": False}
    with (
        dask.config.set(patient),
        distributed.LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_parts(tuned, client):
    tuned(2, 30_000)
    sizes = {"CHUNK_SIZE": _sources.CHUNK_SIZE, "PART_SIZE": _sources.PART_SIZE}
    client.run(lambda: vars(_sources).update(sizes))


@pytest.fixture(scope="module")
def dirty(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "dirty.csv"
    path.write_bytes(dirty_table(random.Random(0), ROWS)[0].encode())
    assert path.stat().st_size > 1 << 20
    return path


def account(run):
    """All of a report but the times, and where the rows ran."""
    failures = [(*failure[:3], repr(failure.row), failure.traceback) for failure in run.failures]
    steps = [dataclasses.replace(step, seconds=0) for step in run.steps]
    stages = [(stage.steps, stage.rows_read) for stage in run.stages]
    alike = dataclasses.replace(run, native=0, mixed=0, interpreted=0, seconds=0, failures=[], steps=[], stages=[])
    return alike, steps, stages, failures


def agree(client, make, act=lambda data, **options: data.collect(**options)):
    """Gives the report of the run on the cluster."""
    here, there = make(), make()
    expected, found = act(here, errors="collect"), act(there, errors="collect", on=client)
    is_same = repr(found) == repr(expected)
    assert is_same
    for part, expected_part in zip(account(there.last_run), account(here.last_run)):
        assert part == expected_part
    return there.last_run


def error_of(action):
    with pytest.raises(Exception) as caught:
        action()
    return caught.value


def test_the_cluster_listens_only_on_this_machine(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listeners = [one for process in processes for one in process.net_connections() if one.status == "LISTEN"]
    assert {listener.laddr.ip for listener in listeners} == {"127.0.0.1"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("AUGURY_TEST_PLANS", 5))))
def test_a_random_plan_on_workers(seed, client, dirty):
    steps = random_plan(random.Random(seed))
    steps = [("limit", step[1] * 17) if step[0] == "limit" else step for step in steps]
    agree(client, lambda: with_steps(augury.read_csv(dirty), steps))


def test_a_table_whose_dictionaries_arrow_cannot_merge(client):
    chunks = [pa.array([word, None]).dictionary_encode(null_encoding="encode") for word in "ab"]
    table = pa.table({"word": pa.chunked_array(chunks)})
    assert augury.from_table(table).collect(on=client) == table.to_pylist()


def test_an_exception_keeps_its_private_slots():
    assert str(pickling.loads(pickling.dumps(Coded(4)))) == "code 4"


class Coded(Exception):
    __slots__ = ("__code",)

    def __init__(self, code):
        self.__code = code

    def __str__(self):
        return f"code {self.__code}"


def test_one_file_is_shared_among_the_workers(client, dirty, tmp_path):
    def worker(row):
        # No worker can be so quick that it leaves nothing to the other.
        if row["id"] % 1000 == 0:
            (tmp_path / str(os.getpid())).touch()
            while len(os.listdir(tmp_path)) < WORKERS:
                time.sleep(0.01)
        return os.getpid()

    found = augury.read_csv(dirty).ignore(augury.MalformedRow).map(worker).collect(on=client)
    assert set(found) == set(client.run(os.getpid).values())


def test_each_worker_compiles_once(client, saved):
    data = augury.read_text(saved("twelve bytes\n" * 200_000)).map(lambda line: len(line) * 2)
    assert data.count(on=client) == 200_000
    # A job watches 300 rows before it compiles, and there are eight splits.
    assert data.last_run.interpreted in (300, 300 * WORKERS)
    assert data.last_run.native == 200_000 - data.last_run.interpreted


def test_workers_keep_nothing(client):
    assert augury.from_items(range(10)).map(str).count(on=client) == 10
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "augury" in name]


def test_float_totals_are_the_same_to_the_bit(client, dirty):
    def totals():
        data = augury.read_csv(dirty)
        by_word = data.aggregate_by("word", 0.0, lambda total, row: total + row["x"] / 7, operator.add)
        return by_word.concat(data.aggregate([0.0], lambda total, row: [total[0] + row["x"] / 3], operator.add))

    agree(client, totals)


@pytest.mark.parametrize("seed", range(3))
def test_cells_that_look_like_rows_across_the_borders(seed, client, saved):
    rng = random.Random(seed)
    # One is longer than a split.
    lengths = [rng.choice([0, 0, 50, 3000]) for _ in range(150)] + [60_000]
    rng.shuffle(lengths)
    rows = [{"id": id, "text": "a" + "\n1,inner\r\n" * length} for id, length in enumerate([0] * 9 + lengths)]
    path = saved("")
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    assert path.stat().st_size > 1 << 20

    assert augury.read_csv(path).collect(on=client) == rows
    agree(client, lambda: augury.read_csv(path).map(lambda row: 1 // (row["id"] % 3)))
    agree(client, lambda: augury.read_csv(path).aggregate(0, lambda n, row: n + 1, lambda a, b: (a, b)))


def test_lines_of_text_and_json(client, saved):
    lines = [json.dumps({"n": n, "pad": "x" * (400_000 if n == 777 else 30)}) for n in range(20_000)]
    lines[5::1001] = ["{broken" if n % 2 else "" for n in range(len(lines[5::1001]))]
    path = saved("\ufeff" + "\r\n".join(lines))
    assert augury.read_text(path).collect(on=client) == lines
    assert agree(client, lambda: augury.read_jsonl(path).map(lambda row: 1 / (row["n"] % 999))).blank_rows == 10


def test_files_of_every_kind_under_relative_names(client, dirty, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved("", "a.csv")
    saved("id,n,x,word\n", "b.csv")
    saved("id,n,x,word\n1,2,3.5,007\n2,0,1,008\n", "c.csv")
    saved(gzip.compress(b"word,id,n,x\n5,3,0,2\n6,4,4,4\n"), "d.csv.gz")
    saved(dirty.read_bytes()[:600_000].decode(errors="ignore").encode("utf-16"), "e.csv")
    run = agree(client, lambda: augury.read_csv("*.csv*").filter(lambda row: 1 // row["n"] != 7))
    assert {failure.source for failure in run.failures} == {"c.csv", "d.csv.gz", "e.csv"}


def test_parquet_files_and_tables(client, tmp_path):
    table = pa.table({"n": [n % 997 for n in range(40_000)], "word": [f"a longer word {n}" for n in range(40_000)]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=9000)
    pyarrow.parquet.write_table(table.slice(0, 0), tmp_path / "b.parquet")
    pyarrow.parquet.write_table(table.slice(900, 200), tmp_path / "c.parquet")
    for source in [augury.read_parquet(tmp_path / "*.parquet"), augury.from_table(polars.from_arrow(table))]:
        shares = source.with_column("share", lambda row: len(row["word"]) / row["n"])
        parts = shares.aggregate((0.0,), lambda total, row: (total[0] + row["share"],), operator.add)
        agree(client, lambda: shares.concat(parts))  # noqa: B023


def written(name):
    def act(data, folder, **options):
        getattr(data, name)(folder / "out", failures_to=folder / "failures", **options)
        return (folder / "out").read_bytes(), (folder / "failures").read_bytes()

    return act


ACTIONS = {
    "count": lambda data, _, **options: data.count(**options),
    "take": lambda data, _, **options: data.take(20_001, **options),
    "show": lambda data, _, **options: data.show(3, **options),
    "iterate": lambda data, _, **options: list(data.iterate(**options)),
    "to_csv": written("to_csv"),
    "to_jsonl": written("to_jsonl"),
    "to_parquet": written("to_parquet"),
    "to_arrow": lambda data, _, **options: data.to_arrow(**options).to_pydict(),
    "to_pandas": lambda data, _, **options: data.to_pandas(**options).to_dict("list"),
    "to_polars": lambda data, _, **options: data.to_polars(**options).rows(),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_every_action(name, client, dirty, tmp_path):
    def make():
        return augury.read_csv(dirty).map_column("n", lambda n: 1000 // n).map_column("word", str.upper)

    run = agree(client, make, lambda data, **options: ACTIONS[name](data, tmp_path, **options))
    assert name == "show" or run.native > run.rows_read / 2


@pytest.mark.parametrize("name", ["to_csv", "to_arrow"])
def test_the_first_row_names_the_columns_however_late(name, client, tmp_path):
    def make():
        late = augury.from_items(range(30_000)).filter(lambda n: n > 9000)
        return late.map(lambda n: {"a": n, "b": (n,)} if n < 15_000 else {"b": (1,), "a": 2} if n % 500 else {"c": 3})

    agree(client, make, lambda data, **options: ACTIONS[name](data, tmp_path, **options))


def test_limits_after_a_loop(client):
    def make():
        return augury.from_items(range(30_000)).limit(25_000).flat_map(lambda n: range(n % 3)).limit(17_001)

    agree(client, make)
    agree(client, lambda: make().limit(0))


def test_the_first_failure_is_raised_after_the_rows_before_it(client):
    data = augury.from_items(range(30_000)).map(lambda n: 1 // (n % 9001 - 9000))
    here, expected = error_of(data.collect), account(data.last_run)[:3]
    rows = []
    there = error_of(lambda: rows.extend(data.iterate(on=client)))
    assert (repr(there), there.__notes__, len(rows)) == (repr(here), here.__notes__, 9000)
    assert there is data.last_run.failures[0].error
    error_of(lambda: data.collect(on=client))
    assert account(data.last_run)[:3] == expected
    assert len(data.take(9000, on=client)) == 9000


class Refusal(Exception):
    def __init__(self, number, reason):
        super().__init__(f"{number} is {reason}")
        self.number, self.lock = number, threading.Lock()


def refuse(number):
    try:
        return [int, open, {}.__getitem__, bytes.decode, json.loads][number](b"\xff" if number == 3 else "/no/such")
    except Exception as error:
        if number % 2:
            raise
        if number:
            raise ExceptionGroup("several", [error, Refusal(number, "even")]) from None
        raise Refusal(number, "nothing") from error


def test_exceptions_arrive_whole(client):
    run = agree(client, lambda: augury.from_items(range(5)).map(refuse))
    refusal, missing = (failure.error for failure in run.failures[:2])
    assert (type(refusal), refusal.number, type(refusal.__cause__)) == (Refusal, 0, ValueError)
    assert (type(missing), missing.filename) == (FileNotFoundError, "/no/such")


class Unloadable:
    def __reduce__(self):
        return int, ("no number",)

    def __repr__(self):
        return "Unloadable()"


class Several(ExceptionGroup):
    def __new__(cls, errors):
        return super().__new__(cls, "several", errors)


def holding(**attributes):
    error = ValueError("odd")
    vars(error).update(attributes)
    return error


def its_own_argument():
    error = ValueError()
    error.args = ("odd", [error])
    return error


def with_a_cyclic_list():
    items = []
    items += items, (error := holding(items=items))
    return error


def its_own_cause():
    first, second = KeyError(1), OSError(2, "odd")
    first.__cause__, second.__cause__ = second, first
    return first


def chained(link, count=3000):
    error = KeyError(0)
    for _ in range(count):
        error = link(error)
    return error


def caused_by(cause):
    error = ValueError("again")
    error.__cause__ = cause
    return error


def of_a_class(member):
    class Local(LookupError):
        held = member

        def __str__(self):
            return "in its own words"

    return Local(7)


def holds_cycle(error):
    return error.items[0] is error.items and error.items[1] is error


def length_of_chain(error, following):
    return next(count for count in itertools.count() if isinstance(error := following(error), KeyError)) + 1


def stands_in(error):
    return isinstance(error, LookupError) and error.args == (7,)


ODD_ERRORS = {
    "its own argument": (its_own_argument, lambda error: error.args[1][0] is error),
    "a cyclic list": (with_a_cyclic_list, holds_cycle),
    "its own cause": (its_own_cause, lambda error: error.__cause__.__cause__ is error),
    "deep causes": (lambda: chained(caused_by), lambda error: length_of_chain(error, lambda it: it.__cause__) == 3000),
    "deep attributes": (
        lambda: chained(lambda inner: holding(inner=[inner])),
        lambda error: length_of_chain(error, lambda it: it.inner[0]) == 3000,
    ),
    "deep groups": (
        lambda: chained(lambda inner: Several([inner]), 400),
        lambda error: length_of_chain(error, lambda it: it.exceptions[0]) == 400,
    ),
    "a deep list": (lambda: holding(deep=chained(lambda inner: [inner], 30_000)), lambda error: "list" in error.deep),
    "an unloadable argument": (lambda: ValueError(Unloadable()), lambda error: error.args == ("Unloadable()",)),
    "an unloadable attribute": (lambda: holding(a=Unloadable(), b=[1]), lambda error: error.b == [1]),
    "an unloadable class": (lambda: of_a_class(Unloadable()), stands_in),
    "an unpicklable class": (lambda: of_a_class(threading.Lock()), stands_in),
}


@pytest.mark.parametrize("name", ODD_ERRORS)
def test_an_odd_exception_is_recorded_and_the_job_goes_on(name, client):
    make, is_whole = ODD_ERRORS[name]

    def fail_once(number):
        if number == 1:
            raise make()
        return number

    data = augury.from_items(range(3)).map(fail_once)
    assert is_whole(agree(client, lambda: data.map(str)).failures[0].error)
    assert is_whole(error_of(lambda: data.collect(on=client)))


def test_a_class_keeps_the_instance_of_itself_that_it_holds():
    class Closed(Exception):
        pass

    Closed.usual = Closed("for the day")
    error = pickling.loads(pickling.dumps(Closed.usual))
    assert error is type(error).usual and error.args == ("for the day",)


def test_a_file_that_cannot_be_read_fails_in_its_turn(client, saved):
    data = augury.read_csv([saved("a,b\n1,2\n", "1.csv"), saved("c,d\n1,2\n", "2.csv")])
    assert str(error_of(lambda: data.collect(on=client))) == str(error_of(data.collect))
    assert data.take(1, on=client) == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("fate", ["missing", "other"])
def test_a_file_that_the_workers_do_not_see(fate, client, saved, monkeypatch):
    elsewhere = saved("a\n2\n", "other").with_name(fate)
    monkeypatch.setattr(File, "of", lambda name, of=File.of: of(name)._replace(path=str(elsewhere)))
    with pytest.raises(OSError, match="cannot see this file" if fate == "missing" else "is another file"):
        augury.read_csv(saved("a\n1\n")).collect(on=client)


def test_what_cannot_travel_is_a_clear_error(client):
    lock, numbers = threading.Lock(), augury.from_items([1, 2])
    with pytest.raises(TypeError, match="cannot be sent to the workers"):
        numbers.map(lambda n: lock.locked()).collect(on=client)
    with pytest.raises(TypeError, match="cannot be sent from a worker"):
        numbers.map(lambda n: (n for _ in "a")).collect(on=client)
    with pytest.raises(ValueError, match="pipe or a device"):
        augury.read_text(os.devnull).collect(on=client)
    with pytest.raises(TypeError, match="on takes a dask.distributed.Client"):
        numbers.collect(on="tcp://scheduler")


def test_the_examples_of_the_manual(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("cluster.md", skipped=1, client=client) == 2


def test_a_jit_function_of_the_main_script_travels(client, monkeypatch):
    scope = vars(sys.modules["__main__"])
    monkeypatch.setitem(scope, "twice", None)
    exec("def twice(n): return 2 * n", scope)
    scope["twice"] = augury.jit(scope["twice"])
    assert augury.from_items([1, 2]).map(scope["twice"]).collect(on=client) == [2, 4]


def test_a_killed_worker_loses_and_repeats_no_row(client, saved, tmp_path):
    victim, workers = tmp_path / "victim", set(client.run(os.getpid).values())

    def doubled(line):
        if line == "0100000" and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return int(line) * 2

    data = augury.read_text(saved("".join(f"{n:07}\n" for n in range(200_000)))).map(doubled)
    data.to_csv(tmp_path / "out.csv", on=client)
    assert int(victim.read_text()) in workers
    assert (tmp_path / "out.csv").read_text() == "".join(f"{n * 2}\n" for n in range(200_000))
    assert data.last_run.rows_read == 200_000
    client.wait_for_workers(WORKERS)
