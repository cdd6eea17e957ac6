import pytest

import augury
from augury import _settings, _sources


@pytest.fixture
def tuned(monkeypatch):
    """Sets the number of threads and how much a worker takes at a time, for one test."""

    def tune(threads, chunk_size):
        augury.configure(threads=threads)
        monkeypatch.setattr(_sources, "CHUNK_SIZE", chunk_size)
        monkeypatch.setattr(_sources, "PART_SIZE", max(1, chunk_size // 16))

    before = _settings.current()
    yield tune
    augury.configure(threads=before.threads, enabled=before.enabled)


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file as they are, and gives its path."""

    def save(content, name="in.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
