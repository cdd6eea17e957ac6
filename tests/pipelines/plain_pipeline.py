"""The oracle for pipelines. A step is a method's name and its arguments, and a record is a line number and a row."""

import collections

import augury


def with_steps(data, steps):
    for method, *args in steps:
        data = getattr(data, method)(*args)
    return data


def plain_loop(records, steps):
    """The rows that come out, and the line and class of each failure. A record whose row is None is malformed."""
    rows, failures = [], []
    for line, row in records:
        try:
            if row is None:
                raise augury.MalformedRow
            for step in steps:
                match step:
                    case "filter", function if not function(row):
                        break
                    case "map", function:
                        row = function(row)
                    case "with_column", name, function:
                        row = {**row, name: function(row)}
                    case "map_column", name, function:
                        row = {**row, name: function(row[name])}
                    case "select", *names:
                        row = {name: row[name] for name in names}
                    case "drop", name:
                        row = {key: value for key, value in row.items() if key != name}
                    case "rename", names:
                        row = {names.get(key, key): value for key, value in row.items()}
            else:
                rows.append(row)
        except Exception as error:
            failures.append((line, type(error).__name__))
    return rows, failures


def check_report(run, records, rows, failures):
    assert [(failure.line, type(failure.error).__name__) for failure in run.failures] == failures
    assert run.exception_counts == collections.Counter(name for _, name in failures)
    assert (run.rows_read, run.rows_written) == (len(records), len(rows))
    assert run.native + run.mixed + run.interpreted == len(records)
