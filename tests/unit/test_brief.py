"""A run's usual output is short, and leaves out nothing that fails it."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from gpu_matrix.journal.history import History
from gpu_matrix.judge.report import build_report
from gpu_matrix.report.brief import summary
from models import make_host
from scripted import play_suite

PAIR = make_host(2, egl=[1, 0])


def renders(turn):
    turn.render(0)


def fails_at_length(turn):
    turn.message = "word " * 500
    assert turn.mask is None


def renders_only_with_no_mask(turn):
    if turn.mask is None:
        turn.render()


def printed(run, folder="gpu-matrix-report", lines_used=0):
    return [line.text for line in summary(build_report(History([run])), Path(folder), lines_used)]


@pytest.mark.parametrize("lines_used", [0, 1])
def test_a_green_run_keeps_to_five_lines_and_shows_a_likely_fault_first(lines_used):
    host = replace(PAIR, notes=tuple(f"GPU {n} is NOT TESTED" for n in range(2, 8)))
    tests = {"old": renders, "surveys": lambda turn: turn.survey()}
    lines = printed(play_suite(host, tests, known={"test": "old", "reason": "x"}), lines_used=lines_used)
    assert len(lines) + lines_used == 5
    assert "surveys" in lines[0]
    assert lines[-2].startswith(
        "Passed on a simulated host: 1 known finding. Report: gpu-matrix-report/report.html (with"
    )
    assert lines[-1].startswith("Checked 2 tests under 6 masks on a SIMULATED host")


@pytest.mark.parametrize("behave", [renders, fails_at_length])
@pytest.mark.parametrize("name_length", [1, 100, 300])
def test_one_cause_keeps_to_sixteen_lines_and_ends_on_what_to_do(behave, name_length):
    run = play_suite(PAIR, {f"t.py::test_{n}[{'x' * name_length}]": behave for n in range(40)})
    run.header = replace(run.header, command=("pytest", *["--flag=a b"] * 12))
    lines = printed(run, "long/" * 30)
    assert len(lines) <= 16
    assert max(map(len, lines)) <= 200
    assert any(line.endswith(f"{'long/' * 30}report.html") for line in lines)
    before, _, command = "\n".join(lines).partition("  reproduce: ")
    assert "t.py::test_0[x" in before
    assert "  fix: " in before
    assert shlex.split(command.replace("\\\n", ""))[-13:] == list(run.header.command)


def test_every_unchecked_test_is_named():
    tests = {f"t.py::test_{n}_": renders_only_with_no_mask for n in range(300)}
    lines = printed(play_suite(PAIR, tests, follow_ups=0))
    assert max(map(len, lines)) <= 200
    assert [test for test in tests if test not in "".join(lines)] == []
