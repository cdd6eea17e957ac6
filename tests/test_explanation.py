"""How the compiler's notes are laid out."""

from augury import Stats
from augury._advice import cure
from augury._explain import explain

STATS = Stats(native=1200, mixed=3, interpreted=1, deopts=2)


def test_notes_stand_under_their_lines(tmp_path):
    file = tmp_path / "prices.py"
    file.write_text("def f(x):\n    if x < 0:\n        x = 0\n    return g(x)\n")
    notes = [(str(file), "f", 4, "generic", "g", 3), (str(file), "f", 2, "types", "x: int", 9)]
    report = explain("f", STATS, None, notes)
    assert repr(report).splitlines() == [
        "f: 1,200 native, 3 mixed, 1 interpreted, 2 deopts",
        "",
        f"f in {file}",
        "    2 | if x < 0:",
        "      | ^ types: x: int",
        "    3 |     x = 0",
        "    4 | return g(x)",
        "      | ^ calls CPython: g (3 times)",
        f"      |   what to change: {cure('generic', 'g')}.",
    ]
    assert "if x &lt; 0:" in report._repr_html_()


def test_no_source_is_needed_and_html_is_escaped():
    notes = [("<nowhere>", "<lambda>", line, "exit", "<b>", 1) for line in (1, 500)]
    report = explain("<lambda>", STATS, "<i>", notes)
    assert len(report.splitlines()) == 11 and "Runs in CPython: <i>" in report
    assert not any(tag in report._repr_html_() for tag in ["<nowhere>", "<lambda>", "<b>", "<i>"])
