"""Workers run rows that the plain loop never reaches. Those can neither hang a job nor use up its memory."""

import pytest

import augury
from child import run_python

START = """
    import augury, resource
    augury.configure(threads={threads})
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    def steps(n):
        count = 0
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            count += 1
        return count

    def hoard(n):
        kept = []
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            kept.append(str(n) * 100)
        return len(kept)
"""

CASES = {
    "endless rows past a take": """
        for function in steps, hoard:
            data = augury.from_items([*range(1, 3001)] + [0] * 50_000).map(function)
            assert data.take(2000) == list(map(steps, range(1, 2001)))
    """,
    "endless rows past a failure": """
        data = augury.from_items([*range(1, 2001), "x", *range(1, 99)] + [0] * 50_000).map(steps)
        try:
            data.collect()
        except TypeError:
            pass
        assert data.last_run.rows_read == 2001
    """,
    "large rows past a take": """
        data = augury.from_items([1] * 2000 + [10**8] * 30_000).map(lambda n: "x" * n)
        assert data.take(2000) == ["x"] * 2000
    """,
    "large rows that are wanted": """
        sizes = ([1] * 2000 + [7 * 10**7] * 2) * 2
        data = augury.from_items(sizes).map(lambda n: "x" * n).map(lambda text: text.count("x"))
        assert data.collect() == sizes
    """,
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", CASES)
def test_the_job_ends_as_the_loop_does(name, threads):
    output = run_python(START.format(threads=threads), CASES[name], "print(data.last_run.native)")
    assert int(output) > 1500


def test_a_file_goes_on_where_its_worker_stopped(saved):
    sizes = [7 * 10**7 if n in (1000, 1500) else 0 if n == 1700 else 1 for n in range(2000)]
    data = augury.read_csv(saved("n,size\n" + "".join(f"{n},{size}\n" for n, size in enumerate(sizes))))
    data = data.map(lambda row: row["n"] * row["size"] // ("x" * row["size"]).count("x"))
    with pytest.warns(augury.FailedRowsWarning, match="line 1702"):
        assert data.collect(errors="collect") == [n for n in range(2000) if n != 1700]
    assert data.last_run.native > 1500
