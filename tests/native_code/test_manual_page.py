from manual import run_examples


def test_the_examples_of_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("native-code.md") == 4
