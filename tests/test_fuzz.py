"""A fixed set of the fuzzer's programs, and the fuzzer's own parts."""

import re

import pytest

from fuzz import parsers
from fuzz.campaign import Judge, run_campaign
from fuzz.generate import BLOCKS, GRAMMAR, generate
from fuzz.shrink import shrink

SEEDS_PER_TEST = 16

# The judge has its own limit for each program.
pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize("first", range(0, 5 * SEEDS_PER_TEST, SEEDS_PER_TEST))
def test_seeded_programs(first):
    campaign = run_campaign(range(first, first + SEEDS_PER_TEST), seconds_to_shrink=20)
    assert not campaign.findings, campaign.findings[0]
    assert campaign.ran() > SEEDS_PER_TEST / 2, campaign.summary()
    assert campaign.outcomes["interpreted"] < campaign.ran() / 4, campaign.summary()


def test_seeded_small_programs():
    campaign = run_campaign(range(200), seconds_to_shrink=20, kind="small", is_quick=True)
    assert not campaign.findings, campaign.findings[0]
    assert campaign.outcomes["native"] > 120, campaign.summary()


def test_a_seed_is_one_program():
    assert generate(1) == generate(1) != generate(2)


def test_every_hole_has_a_rule():
    rules = [item for group in GRAMMAR.values() for item in group.rules.items()]
    holes = {hole for _, texts in rules for text in texts for hole in re.findall(r"\$(\w+)", text)}
    assert holes <= {symbol for symbol, _ in rules} | BLOCKS.keys()


def test_the_judge_outlives_its_child_and_drops_endless_programs():
    with Judge() as judge:
        assert judge("def f(): __import__('os')._exit(3)\nCASES = [()]")[0] == "crash"
        assert judge("def f():\n while True:\n  try: pass\n  finally: continue\nCASES = [()]")[0] == "unfit"
        assert judge("def f(i): return i + 1\nCASES = [(1,)]") == ("native", "")


def test_shrinking():
    def fails(source):
        try:
            exec(source, {})
        except Exception as error:
            return isinstance(error, ZeroDivisionError)

    source = "a = [1, 2]\nfor b in a:\n    if b:\n        print(end='')\n        c = max(3, 50 // 0)"
    assert shrink(source, fails, seconds=60) == "c = 1 // 0"


@pytest.mark.parametrize("first", [0, 15])
def test_seeded_loops_over_arrays(first):
    campaign = run_campaign(range(first, first + 15), seconds_to_shrink=20, kind="arrays")
    assert not campaign.findings, campaign.findings[0]
    assert campaign.outcomes["vectorized"] >= 3, campaign.summary()


def test_seeded_loops_over_structures():
    campaign = run_campaign(range(8), seconds_to_shrink=20, kind="structures")
    assert not campaign.findings, campaign.findings[0]
    assert campaign.outcomes["native"] + campaign.outcomes["vectorized"] >= 3, campaign.summary()


def test_seeded_input_for_the_parsers():
    campaign = run_campaign(range(2 * len(parsers.CALLS)), seconds_to_shrink=20, kind="parsers")
    assert not campaign.findings, campaign.findings[0]
    assert campaign.outcomes["native"] >= len(parsers.CALLS), campaign.summary()


PLANTED = {
    "a wrong comparison": (r"(%v\d+ = icmp) slt", r"\1 sle"),
    "a lost sign": (r"(%v\d+ =) sitofp", r"\1 uitofp"),
    "a wrong value at an exit": (r"(leave\d+:\n  store i64) %v\d+,", r"\1 0,"),
    "a missing reference": (r"  call void @retain\(.*", ""),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_a_planted_bug_is_found(bug):
    assert run_campaign(range(100), seconds_to_shrink=0, planted=PLANTED[bug]).findings
