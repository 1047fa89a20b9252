import itertools
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_matrix.errors import UsageError
from gpu_matrix.hosts.model import form_of
from gpu_matrix.plan.planner import Choices, suites_of_shard
from models import make_host, plan

FORMS = ["index", "uuid", "uuid-prefix"]


@pytest.mark.parametrize("count", range(1, 17))
@settings(max_examples=12)
@given(data=st.data())
def test_cover_puts_every_gpu_at_every_ordinal_in_both_orders_and_every_spelling(count, data):
    sizes = data.draw(st.lists(st.integers(1, count), min_size=1, max_size=3))
    forms = data.draw(st.lists(st.sampled_from(FORMS), min_size=1, unique=True))
    host = make_host(count, cuda=data.draw(st.permutations(range(count))))
    control, *cells = plan(host, strategy="cover", gpus=sizes, forms=forms).cells
    assert control.mask is None
    assert control.control is True
    assert all(host.resolve(cell.mask, host.order) == list(cell.gpus) for cell in cells)
    assert {len(cell.gpus) for cell in cells} == set(sizes)
    for size in sizes:
        sized = [cell for cell in cells if len(cell.gpus) == size]
        assert {pair for cell in sized for pair in enumerate(cell.gpus)} == set(
            itertools.product(range(size), host.allocation)
        )
        assert {form_of(cell.mask) for cell in sized} == set(forms)
        numbers = [list(host.numbers(cell.gpus, host.order)) for cell in sized]
        assert any(each == sorted(each) for each in numbers)
        assert any(each == sorted(each, reverse=True) for each in numbers)


def test_cover_needs_at_most_32_cells_for_8_gpus():
    assert len(plan(make_host(8), strategy="cover", gpus=[1, 2, "all"], forms=FORMS).cells) <= 32


def test_all_is_every_ordered_mask():
    cells = plan(make_host(4), strategy="all", gpus=[1, 2, 3, 4], forms=["index"]).cells
    assert len({cell.mask for cell in cells}) == len(cells) == 1 + 4 + 12 + 24 + 24


@pytest.mark.parametrize(
    "keys", [{"strategy": "all", "gpus": "all"}, {"axes": {name: list("0123456789") for name in "ABCDEFGHIJ"}}]
)
def test_a_plan_past_the_limit_is_refused_before_it_is_made(keys):
    with pytest.raises(UsageError, match="limit"):
        plan(make_host(16), **keys)


def test_random_follows_its_seed_and_stops_when_it_has_drawn_everything():
    def masks(count, **keys):
        return [cell.mask for cell in plan(make_host(count), strategy="random", forms=["index"], **keys).cells]

    assert masks(8, seed=1) == masks(8, seed=1) != masks(8, seed=2)
    assert len(set(masks(8, samples=20))) == 21
    assert set(masks(2, samples=100)) == {None, "0", "1", "0,1", "1,0"}


def test_a_sample_adds_new_masks_that_its_seed_replays():
    def ids(**choices):
        return [cell.id for cell in plan(make_host(8), Choices("cover", **choices)).cells]

    monday = ids(sample=4, seed="2026-12-21")
    assert monday[:-4] == ids()
    assert monday == ids(sample=4, seed="2026-12-21") != ids(sample=4, seed="2026-12-22")


@settings(max_examples=60)
@given(st.permutations(range(8)), st.permutations(range(8)), st.permutations([*range(8), None]))
def test_quick_needs_at_most_8_cells_on_8_gpus_and_says_why(egl, cuda, vulkan):
    cells = plan(make_host(8, egl, cuda, vulkan=vulkan)).cells
    assert len(cells) <= 8
    assert all(cell.why for cell in cells)


def test_quick_keeps_to_8_cells_where_each_list_goes_wrong_at_other_gpus():
    host = make_host(8, egl=[1, 0, 2, 3, 4, 5, 6, 7], cuda=[0, 1, 2, 3, 4, 5, 7, 6], vulkan=range(8))
    minors = [0, 1, 5, 3, 4, 2, 6, 7]
    host = replace(host, gpus=tuple(replace(gpu, minor=minors[gpu.nvml_index]) for gpu in host.gpus))
    planned = plan(host)
    assert len(planned.cells) <= 8
    reasons = " ".join(cell.why for cell in planned.cells)
    for fault in ("number used as an EGL index", "number used as a Vulkan index", "a minor number"):
        assert fault in reasons


def test_quick_says_what_a_host_cannot_expose():
    assert "a mask number used as an EGL index" in plan(make_host(8)).policies[0].notes[0]
    assert "a mask number used as an EGL index" not in plan(make_host(2, egl=[1, 0])).policies[0].notes[0]
    assert "a mask number used as a Vulkan index" in plan(make_host(2, vulkan=[0, 1])).policies[0].notes[0]
    assert "a mask number used as a Vulkan index" not in plan(make_host(2, vulkan=[1, 0])).policies[0].notes[0]


@pytest.mark.parametrize("strategy", ["quick", "cover", "all", "random"])
def test_cells_stay_inside_the_allocation(strategy):
    host = make_host(8, allocation=[6, 2, 3])
    cells = plan(host, strategy=strategy, gpus=[1, 2, 5], options=["truncated", "both-orders"]).cells
    assert {uuid for cell in cells for uuid in cell.gpus} == set(host.allocation)
    assert cells[0].mask == "6,2,3"


def test_index_masks_mean_the_same_gpus_under_either_order():
    host = make_host(3, cuda=[2, 0, 1], allocation=[0, 1])
    cells = plan(host, gpus=[1], forms=["index"], options=["both-orders"]).cells
    assert {cell.axes["CUDA_DEVICE_ORDER"] for cell in cells} == {"FASTEST_FIRST", "PCI_BUS_ID"}
    for cell in cells:
        assert cell.host_inside(host).resolve(cell.mask, cell.axes["CUDA_DEVICE_ORDER"]) == list(cell.gpus)
        assert set(cell.gpus) <= set(host.allocation)


def test_listed_masks_are_exactly_the_plan():
    assert [cell.mask for cell in plan(make_host(8), masks=["5", "1,0"]).cells] == ["5", "1,0"]
    overruled = plan(make_host(8), masks=["5"], gpus=2)
    assert len(overruled.cells) == 1
    assert "do nothing: gpus" in overruled.policies[0].notes[0]
    with pytest.raises(UsageError, match="outside your allocation"):
        plan(make_host(8, allocation=[0]), masks=["5"])


def test_axes_are_crossed_with_masks_less_what_is_excluded():
    cells = plan(make_host(2), masks=["0", "0,1"], axes={"A": ["x", None]}, exclude=[{"A": "x", "gpus": 2}]).cells
    assert [(cell.mask, cell.axes["A"]) for cell in cells] == [("0", "x"), ("0", None), ("0,1", None)]


@given(
    st.lists(
        st.none() | st.text(st.characters(codec="utf-8", min_codepoint=1, max_codepoint=0xFFFF), max_size=90),
        min_size=1,
        max_size=5,
        unique=True,
    )
)
def test_ids_are_distinct_and_safe_whatever_the_axis_values(values):
    ids = [cell.id for cell in plan(make_host(1), masks=["0"], axes={"A B": values}).cells]
    assert len(ids) == len(values)
    assert all(re.fullmatch(r"\w[\w.-]{0,200}", each, re.ASCII) for each in ids)


def test_a_cell_can_be_named_whichever_strategy_chose_it():
    [cell] = plan(make_host(8), Choices(cells=["s.index-7-3-5"])).cells
    assert cell.mask == "7,3,5"
    with pytest.raises(UsageError, match="no cell"):
        plan(make_host(8, allocation=[0, 1]), Choices(cells=["s.index-5"]))


@given(st.integers(0, 9), st.integers(1, 12))
def test_shards_share_out_every_suite_once(suites, shards):
    names = [f"s{n}" for n in range(suites)]
    assert sorted(name for n in range(shards) for name in suites_of_shard(names, (n + 1, shards))) == names


@pytest.mark.parametrize(
    ("keys", "choices", "tests"),
    [
        ({}, Choices(), "gpu"),
        ({}, Choices(strategy="cover"), "all"),
        ({"strategy": "cover", "tests": "gpu"}, Choices(), "gpu"),
        ({"tests": "gpu"}, Choices(tests="all"), "all"),
    ],
)
def test_only_quick_selects_tests_unless_told(keys, choices, tests):
    assert plan(make_host(2), choices, **keys).policies[0].tests == tests


def test_the_flag_bounds_follow_ups_before_the_key_and_may_be_zero():
    assert plan(make_host(2), follow_ups=0).policies[0].follow_ups == 0
    assert plan(make_host(2), Choices(follow_ups=0), follow_ups=5).policies[0].follow_ups == 0


def test_isolated_adds_a_cell_of_each_size_on_the_last_gpus():
    cells = [cell for cell in plan(make_host(4), options=["isolated"]).cells if cell.isolated]
    assert {cell.id: cell.mask for cell in cells} == {"s.isolated-3": "0", "s.isolated-2-3": "0,1"}


def test_a_real_host_covers_neither_isolation_nor_mig_names():
    cells = plan(replace(make_host(2), mode="real"), options=["isolated"], forms=["index", "mig"], gpus=[1]).cells
    assert {cell.id.split(".")[1].split("-")[0] for cell in cells if cell.not_covered} == {"isolated", "mig"}
