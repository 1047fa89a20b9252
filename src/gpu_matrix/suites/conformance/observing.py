"""Runs observer.py. One runs at a time, since a GPU in exclusive-process mode takes only one context."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from gpu_matrix.hosts.layers.confinement import confine
from gpu_matrix.site.variables import EVENTS
from gpu_matrix.suites.shared.cuda import allocation
from gpu_matrix.vocabulary.terms import MASK, ORDER

Answer = Callable[[str, Any], None]
"""Takes a question and its answer, for the file that is sent back."""
OBSERVER = Path(__file__).with_name("observer.py")
OURS = allocation()

needs_two_gpus = pytest.mark.skipif(len(OURS) < 2, reason="needs two GPUs")


def unwatched() -> dict[str, str]:
    """Return an environment in which the witness records nothing."""
    return os.environ | {EVENTS: ""}


def observe(
    scenario: str, changes: dict[str, str], gpu: str = OURS[0], *, watched: bool = False, confined: bool = False
) -> Any:
    """Run a scenario in a process of its own. Most go wrong on purpose, so the witness is kept out of them."""
    inherited = os.environ if watched else unwatched()
    env = {name: value for name, value in inherited.items() if name not in (MASK, ORDER)}
    if confined:
        confine(env)
    done = subprocess.run(
        [sys.executable, OBSERVER, scenario, gpu], env=env | changes, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])
