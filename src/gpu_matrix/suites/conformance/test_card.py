"""Does this card answer as the simulated one does? That is the H100 of h100.json. See docs/architecture.md.

Another card, or another branch of the driver, is not expected to. Its differences are stated, and the test is skipped.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import pynvml
import pytest

from gpu_matrix.suites.conformance.cards import H100, Card
from gpu_matrix.suites.conformance.getters import REFUSAL, ask_getters
from gpu_matrix.suites.conformance.observing import OURS, Answer, needs_two_gpus, observe
from gpu_matrix.vocabulary.terms import MASK

THE_SAME_ON_EVERY_CARD = (
    "MAX_THREADS_PER_BLOCK",
    "MAX_BLOCK_DIM_X",
    "MAX_BLOCK_DIM_Y",
    "MAX_BLOCK_DIM_Z",
    "MAX_GRID_DIM_X",
    "MAX_GRID_DIM_Y",
    "MAX_GRID_DIM_Z",
    "TOTAL_CONSTANT_MEMORY",
    "WARP_SIZE",
    "UNIFIED_ADDRESSING",
)
CHOSEN_BY_THE_OWNER = ("ECC_ENABLED",)
GL_CONTEXT_MIB = 8


@pytest.fixture(scope="module")
def ordinals() -> list[dict[str, Any]]:
    """Give the attributes of each GPU of the allocation, under a mask that has them in reverse."""
    seen: list[dict[str, Any]] = observe("attributes", {MASK: ",".join(OURS[::-1])})
    return seen[::-1]


def unlike(seen: Mapping[str, Any], recorded: Mapping[str, Any]) -> dict[str, Any]:
    """Return the answers that differ. Older bindings cannot ask every question."""
    asked = [name for name in recorded if name in seen and name not in CHOSEN_BY_THE_OWNER]
    return {name: seen[name] for name in asked if seen[name] != recorded[name]}


def handle_of(gpu: str) -> Any:
    return pynvml.nvmlDeviceGetHandleByUUID(gpu)


def refusals(answers: Mapping[str, Any]) -> dict[str, str]:
    """Drop the values, which follow a card's settings and could tell one machine from another."""
    return {call: value if str(value).startswith(REFUSAL) else "answers" for call, value in answers.items()}


class TestCuda:
    def test_every_card_has_the_common_limits(self, ordinals: list[dict[str, Any]]) -> None:
        expected = {name: H100["attributes"][name] for name in THE_SAME_ON_EVERY_CARD}
        assert [{name: each[name] for name in expected} for each in ordinals] == [expected] * len(OURS)

    def test_each_ordinal_has_the_bus_address_that_nvml_gives(
        self, ordinals: list[dict[str, Any]], cards: dict[str, Card]
    ) -> None:
        seen = ["{PCI_DOMAIN_ID:08X}:{PCI_BUS_ID:02X}:{PCI_DEVICE_ID:02X}.0".format(**each) for each in ordinals]
        assert seen == [cards[gpu].bus_id for gpu in OURS]

    def test_attributes(self, ordinals: list[dict[str, Any]], expect_none: Answer) -> None:
        expect_none("attributes-unlike-an-h100s", unlike(ordinals[0], H100["attributes"]))

    def test_a_contexts_default_limits(self, expect_none: Answer) -> None:
        expect_none("limits-unlike-an-h100s", unlike(observe("limits", {MASK: OURS[0]}), H100["limits"]))


class TestNvml:
    def test_getters_answer_or_refuse(self, expect_none: Answer) -> None:
        expect_none(
            "getters-unlike-an-h100s", unlike(refusals(ask_getters(handle_of(OURS[0]))), refusals(H100["getters"]))
        )

    def test_the_size_of_a_gl_context(self, expect_none: Answer) -> None:
        mib = observe("gl_context_size", {MASK: OURS[0]}, watched=True)
        if mib is None:
            pytest.skip("NVML does not list the process by the id that it has here")
        expect_none("gl-context-unlike-an-h100s", unlike({"MiB": mib}, {"MiB": GL_CONTEXT_MIB}))

    @needs_two_gpus
    def test_two_gpus_are_joined_in_the_same_way_from_each_end(self, cards: dict[str, Card], answer: Answer) -> None:
        levels = {}
        for pair in itertools.permutations(OURS, 2):
            try:
                levels[pair] = pynvml.nvmlDeviceGetTopologyCommonAncestor(*map(handle_of, pair))
            except pynvml.NVMLError as error:
                levels[pair] = str(error)
        answer("common-ancestors", [[levels.get((first, second)) for second in OURS] for first in OURS])
        assert levels == {(second, first): level for (first, second), level in levels.items()}

    @needs_two_gpus
    def test_it_agrees_with_cuda_on_peer_access(self, cards: dict[str, Card], answer: Answer) -> None:
        def can_read(gpu: str, other: str) -> bool:
            # Some releases of nvidia-ml-py make NVML_P2P_CAPS_INDEX_READ a tuple.
            status = pynvml.nvmlDeviceGetP2PStatus(handle_of(gpu), handle_of(other), 0)
            return bool(status == pynvml.NVML_P2P_STATUS_OK)

        seen = [[n for n, other in enumerate(OURS) if other != gpu and can_read(gpu, other)] for gpu in OURS]
        answer("nvml-peers-of-each-ordinal", seen)
        assert seen == observe("peers", {MASK: ",".join(OURS)})
