from dataclasses import fields
from pathlib import Path

import pytest

from gpu_matrix.cli import parse
from gpu_matrix.options import RunOptions, Shard, as_arguments

EVERY_OPTION = {
    "config": Path("a b.yaml"),
    "host": "simulated:pair",
    "suites": ("-odd", "plain"),
    "all_suites": True,
    "cells": ("s.control",),
    "strategy": "cover",
    "sample": 3,
    "seed": "-1",
    "shard": Shard(2, 3),
    "command": ("sh", "--", "--mask"),
    "baseline": Path("old"),
    "history": Path("history.json"),
    "out": Path("/there"),
    "jobs": 2,
    "tests": "gpu",
    "only_tests": ("t.py::test[a b]", "-t.py"),
    "follow_ups": 0,
    "timeout": 0.5,
    "resume": True,
    "failed": True,
    "allow_outside": True,
    "runner": "big",
    "slurm": True,
    "verbose": True,
}


@pytest.mark.parametrize("name", [field.name for field in fields(RunOptions)])
def test_each_option_of_a_run_survives_being_forwarded(name):
    options = RunOptions(**{name: EVERY_OPTION[name]})
    assert as_arguments(options) != []
    assert parse(["run", *as_arguments(options)])[1] == options
