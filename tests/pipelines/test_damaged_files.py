"""Detection, on files that are damaged at random: a clear error, or an account of every row."""

import random

import pytest

import augury
from fuzz.parsers import damage

SAMPLES = [
    b'id,name,price\n1,"Ann, B",2.5\n2,"say ""hi""",\n3,"two\nlines",1e3\n',
    b"\xef\xbb\xbfa;b\r\n1,5;true\r\n2,25;false\r\n",
    "x\ty\n\u00e9\t007\n".encode("utf-16"),
    b"sep=|\n# note\n\n'a'|'b'\n1|\xe9\r2|\x00\n",
]


def outcome(path):
    rows = augury.read_csv(path)
    try:
        found = rows.collect(errors="collect")
    except ValueError as error:
        assert path.name in str(error)
        return str(error)
    run = rows.last_run
    assert run.rows_read == len(found) + run.rows_failed
    assert all(isinstance(failure.error, augury.MalformedRow) for failure in run.failures)
    assert len({tuple(row) for row in found}) <= 1
    return repr(found), [failure.line for failure in run.failures]


@pytest.mark.filterwarnings("ignore::augury.FailedRowsWarning")
@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_detected_does_not_depend_on_the_parts(seed, tmp_path, monkeypatch):
    chance, path = random.Random(seed), tmp_path / "damaged.csv"
    for _ in range(150):
        data = SAMPLES[seed]
        for _ in range(chance.randint(1, 6)):
            data = damage(chance, data, SAMPLES)
        path.write_bytes(data)
        whole = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(augury._sources, "CHUNK_SIZE", chance.randint(1, 20))
            assert outcome(path) == whole, data
