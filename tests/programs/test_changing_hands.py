"""Loops and functions change hands between CPython and machine code, and the program cannot tell."""

from pathlib import Path

import pytest

from program_support import run_eagerly, write

PROGRAMS = dict(text.split("\n", 1) for text in Path(__file__).with_name("loops.txt").read_text()[3:].split("\n== "))
SHADOWS = {f"{name}.py": f"print('my {name}'); ANSWER = 42" for name in ("heapq", "bisect")}


def prepare(folder, name):
    write(folder, {"main.py": PROGRAMS[name]} | (SHADOWS if "standard modules" in name else {}))


@pytest.mark.parametrize("name", PROGRAMS)
def test_in_machine_code(name, tmp_path):
    prepare(tmp_path, name)
    assert run_eagerly(tmp_path).entries > 0


@pytest.mark.parametrize("name", PROGRAMS)
def test_given_back_for_want_of_llvm(name, tmp_path):
    prepare(tmp_path, name)
    counts = run_eagerly(tmp_path, "no-llvm")
    assert counts.entries == 0 and "LLVM could not be started" in counts.refusals


def test_loops_are_still_found_after_a_call_was_given_back(tmp_path):
    prepare(tmp_path, "one loop after another that was given up in a callee")
    with open(tmp_path / "main.py", "a") as script:
        script.write("for i in range(9):\n    locals()\n")
    assert any("`locals`" in reason for reason in run_eagerly(tmp_path, "no-llvm").refusals)


def test_a_variable_that_the_next_round_does_not_read_costs_no_exit(tmp_path):
    script = """
        WORDS = ["ash", "elm", "oak"]
        def spell(count):
            state, words = 7, []
            for index in range(count):
                state = state * 48271 % 2147483647
                word = WORDS[min(state % len(WORDS), state // 97 % len(WORDS))]
                words.append(word.capitalize() + "." if index % 2 else word)
            return " ".join(words)
        print(len(spell(20_000)))
    """
    write(tmp_path, {"main.py": script})
    counts = run_eagerly(tmp_path)
    assert counts.entries and not counts.deopts


def test_a_loop_that_keeps_changing_a_class_stays_in_cpython(tmp_path):
    script = """
        class Ticket:
            issued = 0
            def __init__(self, price):
                self.price = price
                Ticket.issued += 1
        print(sum([Ticket(i * i % 7 + i // 3).price for i in range(2000)]), Ticket.issued)
    """
    write(tmp_path, {"main.py": script})
    assert "most of its operations need CPython" in run_eagerly(tmp_path).refusals
