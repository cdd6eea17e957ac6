"""The disk cache saves compiling, and whatever happens to it costs no more than that."""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import augury
from augury import _backend, _settings
from child import run_augury, run_python

SCALE = 3
WORKLOADS = str(Path(__file__).parents[2] / "benchmarks")


def scaled(x):
    return helper(x) * SCALE


def helper(x):
    return x + 1


@pytest.fixture
def folder(tmp_path):
    augury.jit(helper)(1)  # The prelude is loaded by now, and so makes no entry.
    augury.configure(cache=tmp_path / "cache")
    yield tmp_path / "cache"
    augury.configure(cache=False)


@pytest.fixture
def needs_llvm(folder, monkeypatch):
    """Runs a function as machine code from scratch, and tells whether that took a compilation."""
    texts, compile_unit = [], _backend.compile_unit
    monkeypatch.setattr(_backend, "compile_unit", lambda *args: texts.append(args) or compile_unit(*args))

    def needs_llvm(function=scaled, argument=7):
        texts.clear()
        fast = augury.jit(function, eager=True)
        assert [fast(argument), fast(argument)] == [function(argument)] * 2 and fast.stats().native == 1
        return bool(texts)

    return needs_llvm


@pytest.fixture
def entry(folder, needs_llvm):
    assert needs_llvm() and not needs_llvm()
    (entry,) = folder.glob("*/*")
    return entry


def test_it_is_private(folder, entry):
    assert [path.stat().st_mode & 0o777 for path in (folder, entry.parent, entry)] == [0o700, 0o700, 0o600]


def test_it_can_be_switched_off(entry, needs_llvm):
    augury.configure(cache=False)
    assert needs_llvm()


def test_other_types_globals_and_callees_get_other_code(entry, needs_llvm, monkeypatch):
    assert needs_llvm(argument=7.5)
    monkeypatch.setitem(globals(), "SCALE", 5)
    needs_llvm()
    monkeypatch.setitem(globals(), "helper", lambda x: x - 1)
    assert needs_llvm()


def test_a_damaged_entry_is_replaced(entry, needs_llvm):
    whole, chance = entry.read_bytes(), random.Random(1)
    damaged = [whole[:length] for length in [*range(50), *chance.sample(range(len(whole)), 30)]]
    damaged += [whole + b"\0", bytes(len(whole)), whole.replace(b"augury 1", b"augury 2", 1)]
    for position in [*range(48), *chance.sample(range(len(whole)), 200)]:
        flipped = whole[position] ^ 1 << chance.randrange(8)
        damaged.append(whole[:position] + bytes([flipped]) + whole[position + 1 :])
        damaged.append(whole[:position] + chance.randbytes(chance.randrange(1, 99)) + whole[position:])
    for contents in damaged:
        entry.write_bytes(contents)
        assert needs_llvm() and entry.read_bytes() == whole


def test_an_entry_under_another_name_is_not_used(folder, entry, needs_llvm):
    assert needs_llvm(helper)
    (other,) = set(folder.glob("*/*")) - {entry}
    shutil.copy(other, entry)
    assert needs_llvm()


@pytest.mark.parametrize("kind", ["folder", "pipe", "link", "huge"])
def test_something_else_in_the_place_of_an_entry(entry, needs_llvm, tmp_path, kind):
    moved = entry.rename(tmp_path / "moved")
    if kind == "huge":
        os.truncate(shutil.copy(moved, entry), 1 << 36)
    else:
        {"folder": os.mkdir, "pipe": os.mkfifo, "link": lambda path: path.symlink_to(moved)}[kind](entry)
    assert needs_llvm()
    assert list(entry.parent.iterdir()) == [entry]


@pytest.mark.parametrize("bit", [0o020, 0o002])
@pytest.mark.parametrize("level", [0, 1, 2])
def test_what_others_can_write_is_not_used(folder, entry, needs_llvm, level, bit):
    path = [entry, entry.parent, folder][level]
    path.chmod(path.stat().st_mode | bit)
    assert needs_llvm()
    if level:
        entry.unlink()
        assert needs_llvm() and not entry.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_entry_of_another_user_is_not_used(entry, needs_llvm):
    os.chown(entry, 12345, -1)
    assert needs_llvm()


def test_a_read_only_cache_is_still_read(folder, entry, needs_llvm):
    for path in entry, entry.parent, folder:
        path.chmod(0o500)
    assert not needs_llvm() and needs_llvm(helper)
    for path in entry.parent, folder:
        path.chmod(0o700)


def test_a_folder_that_cannot_be_made(needs_llvm, tmp_path):
    (tmp_path / "file").touch()
    for folder in tmp_path / "file", tmp_path / "file" / "below", tmp_path / "zero\0":
        augury.configure(cache=folder)
        assert needs_llvm() and needs_llvm()


def test_the_longest_unused_entries_make_room(entry, needs_llvm):
    older = [entry.with_name(f"{age:064x}{'.1-2.draft' if age == 5 else '.unit'}") for age in range(1, 6)]
    for age, path in enumerate(older, 1):
        path.write_bytes(bytes(900_000))
        os.utime(path, (0, 10**9 - age))
    (foreign := entry.with_name("notes.txt")).write_bytes(bytes(3_000_000))
    entry.unlink()
    assert needs_llvm()
    assert set(entry.parent.iterdir()) == {entry, foreign, *older[:2]}


def test_a_use_keeps_an_entry_young(entry, needs_llvm):
    os.utime(entry, (0, 10**9))
    assert not needs_llvm() and entry.stat().st_mtime > 10**9


def test_info_and_clear(folder, entry):
    (foreign := entry.with_name("notes.txt")).touch()
    info = run_augury("cache", "info", AUGURY_CACHE=str(folder)).stdout
    assert str(folder) in info and "entries: 1\n" in info and "not used" not in info
    assert "Removed 1 of 1" in run_augury("cache", "clear", AUGURY_CACHE=str(folder)).stdout
    assert list(folder.glob("*/*")) == [foreign]
    folder.chmod(0o777)
    assert f"{folder} is not used: another user" in run_augury("cache", "info", AUGURY_CACHE=str(folder)).stdout


def test_it_is_on_by_default(monkeypatch, tmp_path):
    monkeypatch.delenv("AUGURY_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    for base, expected in [("/caches", "/caches/augury"), ("relative", str(tmp_path / ".cache" / "augury"))]:
        monkeypatch.setenv("XDG_CACHE_HOME", base)
        assert _settings._from_environment().cache == expected


EVERYDAY = f"""
import array, contextlib, sys, warnings
import augury
sys.path.append({WORKLOADS!r})
from workloads import udfs
warnings.simplefilter("ignore")

def positive_sum(numbers):
    total, most = 0.0, 0.0
    for number in numbers:
        if number > 0:
            total, most = total + number, max(most, number)
    return total, most

for function, cases in [*udfs.CASES[::STEP], (positive_sum, [(array.array("d", range(500)),)] * 2)]:
    fast = augury.jit(function, eager=True)
    for case in cases[:10]:
        with contextlib.suppress(Exception):
            fast(*case)
    assert fast.llvm_ir()
rows = augury.from_items([{{"name": f"n {{n}}", "size": n % 7}} for n in range(2000)])
rows = rows.filter(lambda row: row["name"][-1] in {{"1", "2", "3"}}).map_column("name", str.upper)
totals = rows.aggregate_by("size", 0, lambda total, row: total + len(row["name"]), lambda a, b: a + b)
print(totals.collect(), totals.last_run.native > 1000, "llvmlite" in sys.modules)
"""


def test_a_second_process_needs_no_llvm(tmp_path):
    first, second = (run_python("STEP = 4", EVERYDAY, AUGURY_CACHE=str(tmp_path), PYTHONHASHSEED=s) for s in "12")
    assert first.endswith("True True\n") and second == first.replace("True True", "True False")


def test_processes_fill_it_at_once(tmp_path):
    def run(_):
        return run_python("STEP = 30", EVERYDAY, AUGURY_CACHE=str(tmp_path / "a" / "b"))

    with ThreadPoolExecutor(3) as pool:
        assert len({output.rsplit(maxsplit=1)[0] for output in pool.map(run, range(3))}) == 1
    assert run(0).endswith("True False\n") and not list(tmp_path.glob("**/*.draft"))


def test_another_version_of_llvmlite_has_entries_of_its_own(tmp_path):
    script = """
        import sys, augury
        from augury import _backend
        def refuse(*args):
            sys.exit(print("compiled"))
        if OTHER:
            sys.path.insert(0, OTHER)
            _backend.compile_unit = refuse
        fast = augury.jit(lambda x: x + 1, eager=True)
        print(fast(1), fast(2))
    """
    (tmp_path / "llvmlite").mkdir()
    for name in "__init__.py", "_version.py":
        (tmp_path / "llvmlite" / name).write_text("version = '99'")
    others = [None, str(tmp_path / "nothing"), str(tmp_path)]
    outputs = [run_python(f"OTHER = {other!r}", script, AUGURY_CACHE=str(tmp_path / "cache")) for other in others]
    assert outputs == ["2 3\n", "2 3\n", "compiled\n"]
