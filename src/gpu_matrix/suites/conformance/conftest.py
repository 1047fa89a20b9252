"""What the conformance tests know of the host, and how they say what it answered."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

import pynvml
import pytest

from gpu_matrix.suites.conformance.cards import H100, Card, read_cards
from gpu_matrix.suites.conformance.observing import OURS, Answer, observe
from gpu_matrix.vocabulary.terms import ANSWER_PREFIX


@pytest.fixture(scope="session")
def cards() -> dict[str, Card]:
    """Give each GPU that NVML can describe, by its UUID, in NVML's order."""
    pynvml.nvmlInit()
    return read_cards()


@pytest.fixture(scope="session")
def unmasked() -> list[str]:
    """Give CUDA's list with no mask."""
    listed: list[str] = observe("cuda_list", {})
    return listed


@pytest.fixture(scope="session")
def numbered(unmasked: list[str]) -> list[str]:
    """Give the GPU that each mask number names, or skip the test."""
    if not set(OURS) <= set(unmasked):
        pytest.skip("CUDA's list with no mask lacks some GPUs, as it can beside a MIG instance")
    return unmasked


@pytest.fixture
def answer(record_property: Callable[[str, object], None], cards: dict[str, Card]) -> Answer:
    """Give a way to put an answer in the file that is sent back. A UUID in it becomes the GPU's NVML index."""

    def anonymous(quoted_uuid: re.Match[str]) -> str:
        card = cards.get(quoted_uuid[1])
        return str(card.index) if card else "null"

    def state(question: str, value: Any) -> None:
        record_property(ANSWER_PREFIX + question, re.sub(r'"((?:GPU|MIG)-[^"]*)"', anonymous, json.dumps(value)))

    return state


@pytest.fixture
def expect_none(cards: dict[str, Card], answer: Answer) -> Answer:
    """Give a way to state differences from the simulation. They fail only the card and driver that it imitates."""
    branch = pynvml.nvmlSystemGetDriverVersion().partition(".")[0]
    is_imitated = cards[OURS[0]].name == H100["card"] and H100["driver"].startswith(f"{branch}.")

    def check(question: str, differences: Collection[str]) -> None:
        answer(question, differences)
        if differences and not is_imitated:
            pytest.skip(f"the simulation imitates an {H100['card']} with driver {H100['driver']}")
        assert not differences

    return check
