"""Pipelines from a file to a CSV file, on all cores: Augury against plain Python and a rewrite in Polars.

Each run has a fresh process. Its time includes planning and compiling, but not importing the library.
"""

import csv
import importlib
import tempfile
import warnings
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from racing import best_of_fresh_processes, finish, parse_options, timed
from workloads.pipelines import PIPELINES, polars_rewrite


def main():
    csv_pipelines = [name for name, (_, form, _) in PIPELINES.items() if form == "csv"]
    options = parse_options(__doc__, PIPELINES, csv_pipelines, rounds=3, rows=1_000_000)
    leads, wrong = {"plain Python": [], "Polars": []}, []
    print(f"{'seconds':12}{'MB':>6}{'plain':>10}{'Polars':>10}{'Augury':>10}")
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            source, expected, written = (Path(folder, f"{it}.csv") for it in ("source", "expected", "written"))
            PIPELINES[name][0](source, options.rows)
            plain = best_of_fresh_processes(1, time_once, "csv", with_loop, name, source, expected)
            polars = best_of_fresh_processes(options.rounds, time_once, "polars", with_polars, name, source, written)
            remark = "" if same_rows(expected, written) else "  (Polars writes other rows)"
            written.unlink()
            ours = best_of_fresh_processes(options.rounds, time_once, "augury", with_augury, name, source, written)
            if not same_rows(expected, written):
                wrong.append(name)
            print(f"{name:12}{source.stat().st_size / 1e6:6.0f}{plain:10.2f}{polars:10.2f}{ours:10.2f}{remark}")
        leads["plain Python"].append(plain / ours)
        leads["Polars"].append(polars / ours)
    finish(leads, wrong)


def time_once(library, run, *args):
    importlib.import_module(library)
    return timed(run, *args)[0]


def with_augury(name, source, target):
    import augury

    augury.configure(cache=False)
    _, form, steps = PIPELINES[name]
    dataset = getattr(augury, f"read_{form}")(source)
    for method, *args in steps:
        dataset = getattr(dataset, method)(*args)
    with warnings.catch_warnings(action="ignore", category=augury.FailedRowsWarning):
        dataset.to_csv(target, errors="collect")


def with_polars(name, source, target):
    polars_rewrite(name, source).sink_csv(target)


def with_loop(name, source, target):
    _, form, (*steps, (_, *selected)) = PIPELINES[name]
    with open(source, newline="", encoding="utf-8") as file, open(target, "w", newline="", encoding="utf-8") as out:
        writer = csv.writer(out)
        writer.writerow(selected)
        for row in typed_rows(file) if form == "csv" else (line.rstrip("\n") for line in file):
            try:
                row = through(steps, row)
            except Exception:
                continue
            if row is not None:
                writer.writerow([row[column] for column in selected])


def through(steps, row):
    for step in steps:
        method, function = step[0], step[-1]
        if method == "with_column":
            row[step[1]] = function(row)
        elif method == "map_column":
            row[step[1]] = function(row[step[1]])
        elif method == "map":
            row = function(row)
        elif not function(row):
            return None
    return row


def typed_rows(file):
    header, *sample = islice(csv.reader(file), 1000)
    kinds = [column_type(cells) for cells in zip(*sample)]
    file.seek(0)
    for cells in islice(csv.reader(file), 1, None):
        yield {name: kind(cell) if cell else None for name, kind, cell in zip(header, kinds, cells)}


def column_type(cells):
    for kind in int, float:
        with suppress(ValueError):
            list(map(kind, filter(None, cells)))
            return kind
    return str


def same_rows(first, second):
    with open(first, newline="", encoding="utf-8") as left, open(second, newline="", encoding="utf-8") as right:
        return all(a == b for a, b in zip_longest(csv.reader(left), csv.reader(right)))


if __name__ == "__main__":
    main()
