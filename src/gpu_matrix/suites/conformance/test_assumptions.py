"""Asks the driver what the simulation only assumes, or takes from a manual. See docs/architecture.md.

Each test states the driver's answer before it compares it, so that a failure says what the simulation should do.
"""

import itertools
import os
from collections import Counter

import pytest

from gpu_matrix.suites.conformance.cards import Card
from gpu_matrix.suites.conformance.observing import OURS, Answer, needs_two_gpus, observe
from gpu_matrix.vocabulary.terms import CROSSING_QUESTION, MASK, ORDER

INVALID_DEVICE = "CUDA_ERROR_INVALID_DEVICE"
CROSSINGS = (INVALID_DEVICE, "copy", "blank")
"""All that a profile's `cross_gpu_interop` can stand for."""


@pytest.fixture(scope="module")
def graphics() -> dict[str, list[str | None]]:
    """Give EGL's and Vulkan's lists with no mask."""
    lists: dict[str, list[str | None]] = observe("graphics_lists", {})
    return lists


@pytest.fixture
def vulkan(graphics: dict[str, list[str | None]]) -> list[str | None]:
    """Give Vulkan's list, or skip the test."""
    if not set(OURS) <= set(graphics["vulkan"]):
        pytest.skip("needs NVIDIA's Vulkan driver")
    return graphics["vulkan"]


@needs_two_gpus
class TestMasks:
    def test_uuids_keep_their_order(self, answer: Answer) -> None:
        seen = observe("cuda_list", {MASK: f"{OURS[1]},{OURS[0]}"})
        answer("falling-uuids", seen)
        assert seen == [OURS[1], OURS[0]]

    def test_a_change_of_spelling_ends_the_list(self, numbered: list[str], answer: Answer) -> None:
        seen = [observe("cuda_list", {MASK: mask}) for mask in (f"{numbered[0]},1", f"0,{numbered[1]}")]
        answer("mixed-spellings", seen)
        assert seen == [numbered[:1]] * 2

    def test_a_prefix_that_fits_two_gpus_names_neither(self, answer: Answer) -> None:
        [(prefix, count)] = Counter(gpu[: len("GPU-x")] for gpu in OURS).most_common(1)
        if count == 1:
            pytest.skip("no two UUIDs share a first digit")
        seen = observe("cuda_list", {MASK: prefix})
        answer("ambiguous-prefix", seen)
        assert seen == []

    def test_the_default_order_has_like_cards_in_bus_order(self, unmasked: list[str], cards: dict[str, Card]) -> None:
        listed = [cards[gpu] for gpu in unmasked if gpu in cards]
        for earlier, later in itertools.combinations(listed, 2):
            assert earlier.name != later.name or earlier.index < later.index

    def test_no_gpu_is_its_own_peer(self, answer: Answer) -> None:
        seen = observe("peers", {MASK: ",".join(OURS)})
        answer("peers-of-each-ordinal", seen)
        assert [ordinal for ordinal, reached in enumerate(seen) if ordinal in reached] == []


class TestBesideMig:
    @pytest.fixture(autouse=True)
    def _needs_mig(self, cards: dict[str, Card]) -> None:
        if not any(card.is_in_mig_mode for card in cards.values()):
            pytest.skip("needs a GPU in MIG mode")

    def test_an_instance_hides_the_other_gpus_when_there_is_no_mask(self, unmasked: list[str], answer: Answer) -> None:
        answer("unmasked-beside-mig", unmasked)
        assert set(unmasked).isdisjoint(OURS)

    def test_mask_numbers_count_every_gpu(self, cards: dict[str, Card], answer: Answer) -> None:
        seen = [observe("cuda_list", {MASK: str(cards[gpu].index), ORDER: "PCI_BUS_ID"}) for gpu in OURS]
        answer("numbers-beside-mig", seen)
        assert seen == [[gpu] for gpu in OURS]


class TestGl:
    @needs_two_gpus
    def test_a_hidden_gpu_cannot_register(self, answer: Answer) -> None:
        seen = observe("crossed", {MASK: OURS[0]}, OURS[1])
        answer("gl-from-hidden-gpu", seen)
        assert seen == INVALID_DEVICE

    @needs_two_gpus
    def test_another_visible_gpu_does_what_a_profile_can_say(self, answer: Answer) -> None:
        seen = observe("crossed", {MASK: f"{OURS[0]},{OURS[1]}"}, OURS[1])
        answer(CROSSING_QUESTION, seen)
        assert seen in CROSSINGS

    def test_software_cannot_register(self, answer: Answer) -> None:
        seen = observe("from_software", {MASK: OURS[0]})
        if seen is None:
            pytest.skip("needs Mesa's software renderer")
        answer("gl-from-software", seen)
        assert seen == "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT"

    def test_the_default_display_is_entry_0_whatever_the_mask(
        self, graphics: dict[str, list[str | None]], answer: Answer
    ) -> None:
        if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            pytest.skip("the default display is the desktop's")
        if graphics["egl"][0] and graphics["egl"][0] not in OURS:
            pytest.skip("entry 0 is outside the allocation")
        seen = observe("default_display", {MASK: OURS[-1]})
        answer("default-display", seen)
        assert seen == 0


class TestVulkan:
    def test_no_mask_changes_the_list(self, vulkan: list[str | None], answer: Answer) -> None:
        seen = [observe("graphics_lists", {MASK: mask})["vulkan"] for mask in ("", ",".join(OURS[::-1]))]
        answer("vulkan-lists-under-masks", seen)
        assert seen == [vulkan] * 2

    def test_cuda_imports_its_own_gpus_memory(self, vulkan: list[str | None], answer: Answer) -> None:
        seen = observe("crossed_vulkan", {MASK: OURS[0]})
        answer("vulkan-from-own-gpu", seen)
        assert seen == "copy"

    @needs_two_gpus
    def test_a_hidden_gpus_memory_cannot_be_imported(self, vulkan: list[str | None], answer: Answer) -> None:
        seen = observe("crossed_vulkan", {MASK: OURS[0]}, OURS[1])
        answer("vulkan-from-hidden-gpu", seen)
        assert seen == INVALID_DEVICE

    @needs_two_gpus
    def test_another_visible_gpu_does_as_it_does_for_gl(self, vulkan: list[str | None], answer: Answer) -> None:
        both = {MASK: f"{OURS[0]},{OURS[1]}"}
        seen = observe("crossed_vulkan", both, OURS[1])
        answer("vulkan-from-visible-gpu", seen)
        assert seen == observe("crossed", both, OURS[1])


@pytest.mark.parametrize("visible", [[], OURS[-1:], OURS[::-1]], ids=["none", "last", "reversed"])
def test_confined_lists_hold_the_visible_gpus_in_cudas_order(
    request: pytest.FixtureRequest, visible: list[str], graphics: dict[str, list[str | None]], answer: Answer
) -> None:
    seen = observe("graphics_lists", {MASK: ",".join(visible)}, confined=True)
    answer(f"confined-to-{request.node.callspec.id}", seen)
    assert seen["egl"] == visible
    assert seen["vulkan"] == [gpu for gpu in visible if gpu in graphics["vulkan"]]
