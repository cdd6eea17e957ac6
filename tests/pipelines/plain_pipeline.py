"""The oracle for pipelines. A step is a method's name and its arguments, and a record is a line number and a row."""

import collections
import itertools

import augury


def with_steps(data, steps):
    for method, *args in steps:
        if method in ("join", "concat"):
            args[0] = augury.from_items(args[0])
        data = getattr(data, method)(*args)
    return data


def plain_loop(records, steps):
    """The rows that come out, and the line and class of each failure. A record whose row is None is malformed."""
    failures = []

    def source():
        for line, row in records:
            if row is None:
                failures.append((line, "MalformedRow"))
            else:
                yield line, row

    def each(rows, step, handlers):
        for line, row in rows:
            try:
                results = _handled(step, handlers, row)
            except Exception as error:
                failures.append((line, type(error).__name__))
            else:
                yield from ((line, result) for result in results)

    rows = source()
    for position, step in enumerate(steps):
        handlers = list(itertools.takewhile(lambda step: step[0] in ("resolve", "ignore"), steps[position + 1 :]))
        match step:
            case ("resolve" | "ignore", *_):
                pass
            case "limit", count:
                rows = itertools.islice(rows, count)
            case "concat", others:
                rows = itertools.chain(rows, enumerate(others, 1))
            case ("unique",):
                rows = _unique(rows)
            case ("cache",):
                rows = _held(rows, list)
            case "sort", key, reverse:
                rows = _held(rows, lambda rows, key=key, reverse=reverse: sorted(rows, key=key, reverse=reverse))
            case "aggregate_by", name, initial, fold, _:
                rows = _held(rows, lambda rows, args=(name, initial, fold): _grouped(rows, *args))
            case _:
                rows = each(rows, step, handlers)
    return [row for _, row in rows], failures


def _handled(step, handlers, row):
    try:
        return _applied(step, row)
    except Exception as error:
        for _, classes, *function in handlers:
            if isinstance(error, classes):
                return _applied((*step[:-1], *function), row) if function else []
        raise


def _applied(step, row):
    match step:
        case "filter", function:
            return [row] if function(row) else []
        case "map", function:
            return [function(row)]
        case "flat_map", function:
            return list(function(row))
        case "with_column", name, function:
            return [{**row, name: function(row)}]
        case "map_column", name, function:
            return [{**row, name: function(row[name])}]
        case "select", *names:
            return [{name: row[name] for name in names}]
        case "drop", name:
            return [{key: value for key, value in row.items() if key != name}]
        case "rename", names:
            return [{names.get(key, key): value for key, value in row.items()}]
        case "join", others, name, how:
            nothing = [dict.fromkeys(others[0])] if how == "left" else []
            matches = [other for other in others if other[name] == row[name]] or nothing
            return [{**row, **other, name: row[name]} for other in matches]


def _unique(rows):
    seen = set()
    for line, row in rows:
        if (key := frozenset(row.items())) not in seen:
            seen.add(key)
            yield line, row


def _held(rows, work):
    yield from enumerate(work([row for _, row in rows]), 1)


def _grouped(rows, name, initial, fold):
    totals = {}
    for row in rows:
        totals[row[name]] = fold(totals.get(row[name], initial), row)
    return [{name: key, "value": total} for key, total in totals.items()]


def check_report(run, records, rows, failures):
    assert [(failure.line, type(failure.error).__name__) for failure in run.failures] == failures[:1000]
    assert run.exception_counts == collections.Counter(name for _, name in failures)
    assert run.rows_written == len(rows)
    assert run.native + run.mixed + run.interpreted == run.rows_read
    if not any(step.name.startswith(("limit", "take")) for step in run.steps) and "concat" not in run.plan:
        assert run.rows_read == len(records)
