"""From suites and a host to cells."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import UsageError, suggest
from gpu_matrix.hosts.model import Host, form_of
from gpu_matrix.plan import strategies
from gpu_matrix.plan.cell import Cell, CellMaker, SuitePolicy, is_excluded
from gpu_matrix.plan.hardest import hardness
from gpu_matrix.plan.quick import quick
from gpu_matrix.plan.strategies import PlannedMask
from gpu_matrix.vocabulary.terms import Strategy, Tests, Uuid

MOST_CELLS = 250_000
MOST_IDS_SEARCHED = 2000
"""For the nearest to a mistyped one."""
Resolver = Callable[[str, str], tuple[Uuid, ...]]
"""From a listed mask and a device order to the GPUs that it leaves visible."""


@dataclass(frozen=True)
class Choices:
    """What the command line changes about a plan."""

    strategy: Strategy | None = None
    sample: int = 0
    """Extra random masks for each suite."""
    seed: str | None = None
    cells: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    tests: Tests | None = None
    follow_ups: int | None = None


@dataclass(frozen=True)
class Plan:
    """The cells that a run starts with, and the policy of each of their suites."""

    policies: list[SuitePolicy]
    cells: list[Cell]


class _SuitePlanner:
    """Plans one suite, in at most `room` cells."""

    def __init__(self, config: Config, name: str, host: Host, choices: Choices, room: int) -> None:
        self._config = config
        self._suite = config.suites[name]
        self._host = host
        self._choices = choices
        self._room = room
        self._policy = SuitePolicy.of(name, self._suite, host)
        self._forms = list(dict.fromkeys(self._suite.forms))
        self._strategy = choices.strategy or self._suite.strategy
        if self._suite.strategy == "control":  # a suite for which masks mean nothing stays so
            self._strategy = "control"
        self._notes: list[str] = []
        axes = self._suite.every_axis
        self._cells_per_mask = math.prod(map(len, axes.values()))
        self._check_room(1, "axes")
        crossings = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        self._makers = [CellMaker(host, self._policy, crossing) for crossing in crossings]

    def cells(self, resolve: Resolver) -> list[Cell]:
        """Returns the suite's cells, each once."""
        cells = self._listed(self._suite.masks, resolve) if self._suite.masks else self._generated()
        by_id = {cell.id: cell for cell in cells if not is_excluded(cell, self._policy)}
        if self.policy().tests == "gpu" and not self._suite.masks:
            by_id |= {cell.id: replace(cell, hardest=True) for cell in self._hardest(by_id.values())}
        return list(by_id.values())

    def _hardest(self, cells: Iterable[Cell]) -> Iterator[Cell]:
        """Yields the hardest of the cells that have each choice of axis values."""
        by_axes: dict[object, list[Cell]] = defaultdict(list)
        for cell in cells:
            if cell.gpus and not (cell.control or cell.not_covered or cell.isolated):
                by_axes[cell.family].append(cell)
        for alike in by_axes.values():
            yield max(alike, key=lambda cell: hardness(self._host, cell.gpus, form_of(cell.mask), cell.order))

    def policy(self) -> SuitePolicy:
        """Returns the suite's policy, with what `cells` found worth noting and what the command line changes."""
        tests = self._choices.tests or self._suite.tests or ("gpu" if self._strategy == "quick" else "all")
        bounds = (self._choices.follow_ups, self._suite.follow_ups, self._policy.follow_ups)
        follow_ups = next(bound for bound in bounds if bound is not None)
        policy = replace(self._policy, notes=tuple(self._notes), tests=tests, follow_ups=follow_ups)
        if origin := self._config.sessions.get(policy.name):
            return replace(policy, session=origin.session, group=origin.group)
        return policy

    def named(self, cell_id: str) -> list[Cell]:
        """Returns the cell with this id, if any strategy could have chosen it."""
        if self._suite.masks:
            return []
        return [cell for maker in self._makers if (cell := maker.named(cell_id))]

    def _error(self, message: str, *location: str | int) -> UsageError:
        return self._config.source.error(("suites", self.policy().group or self._policy.name, *location), message)

    def _check_room(self, masks: int, key: str) -> None:
        if masks * self._cells_per_mask > self._room:
            message = f"this plan is past the limit of {MOST_CELLS:,} cells. Use fewer sizes, forms or axes."
            raise self._error(message, key)

    def _listed(self, masks: Sequence[str], resolve: Resolver) -> Iterator[Cell]:
        self._check_room(len(masks), "masks")
        if unused := [key for key in ("gpus", "forms", "strategy") if key in self._suite.model_fields_set]:
            self._notes.append(f"`masks` lists the cells exactly, so these keys do nothing: {', '.join(unused)}")
        orders = {maker.order for maker in self._makers}
        for position, mask in enumerate(masks):
            try:
                visible = {order: self._inside_allocation(mask, resolve(mask, order)) for order in orders}
            except UsageError as error:
                raise self._error(str(error), "masks", position) from None
            for maker in self._makers:
                yield maker.as_typed(mask, visible[maker.order], "listed in masks")

    def _inside_allocation(self, mask: str, gpus: tuple[Uuid, ...]) -> tuple[Uuid, ...]:
        for uuid in gpus:
            if uuid not in self._host.allocation:
                why = "it cannot be tested" if self._host.mask is None else "CUDA_VISIBLE_DEVICES leaves it out"
                raise UsageError(
                    f"the mask {mask!r} names {self._host.label(uuid)}, which is outside your allocation ({why})"
                )
        return gpus

    def _allocation(self) -> list[Uuid]:
        """Returns the allocation in rising order of mask numbers."""
        return list(self._makers[0].in_cuda_order(self._host.allocation))

    def _generated(self) -> Iterator[Cell]:
        gpus = self._allocation()
        sizes = self._sizes(len(gpus))
        for maker in self._makers:
            yield maker.control()
        for masks_so_far, mask in enumerate(self._masks(gpus, sizes), 2):
            self._check_room(masks_so_far, "axes")
            for maker in self._makers:
                yield replace(maker.masked(mask.gpus, mask.form, mask.why), needless_for=mask.needless_for)
        for maker in self._makers:
            if "empty" in self._suite.options:
                yield maker.as_typed("", (), "the empty mask hides every GPU from CUDA, and none from EGL")
            if "truncated" in self._suite.options:
                first, last = self._host.numbers([gpus[0], gpus[-1]], maker.order)
                yield maker.as_typed(f"{first},-1,{last}", (gpus[0],), "CUDA stops reading a mask at -1")
            if "isolated" in self._suite.options:
                yield from (self._isolated(maker, size) for size in sizes)
            elif self._isolates_by_default(sizes[0]):
                yield replace(self._isolated(maker, sizes[0]), needless_for=("renders", "counts"))

    def _isolates_by_default(self, size: int) -> bool:
        host = self._host
        can_hide_some = host.can_change_its_lists and size < len(host.gpus) and size <= host.most_visible
        chooses_its_cells = self._suite.shipped or "forms" in self._suite.model_fields_set
        return can_hide_some and self._strategy == "quick" and not chooses_its_cells

    def _isolated(self, maker: CellMaker, size: int) -> Cell:
        """Isolates the GPUs that come last in NVML, whose numbers on the host are furthest from those inside."""
        allocated = [gpu.uuid for gpu in self._host.gpus if gpu.uuid in self._host.allocation]
        why = "as in a container, the lists start again at 0 while the scheduler keeps the host's numbers"
        return maker.isolated(maker.in_cuda_order(allocated[-size:]), why)

    def _sizes(self, available: int) -> list[int]:
        asked = [available if size == "all" else size for size in self._suite.gpus]
        if "gpus" in self._suite.model_fields_set and max(asked) > available:
            self._notes.append(f"asks for more GPUs than the {available} here, so its cells are capped at that")
        return sorted({min(size, available) for size in asked})

    def _masks(self, gpus: list[Uuid], sizes: list[int]) -> Iterable[PlannedMask]:
        suite = self._suite
        choices = self._choices
        forms = self._forms
        strategy = self._strategy
        if strategy == "control":
            return []
        possible = strategies.count_every(gpus, sizes, forms)
        if strategy == "all":
            self._check_room(possible, "strategy")
            return strategies.every(gpus, sizes, forms)

        seed = choices.seed or suite.seed
        if strategy == "random":
            draws = suite.samples + choices.sample
            self._check_room(min(possible, draws), "samples")
            return itertools.islice(strategies.drawn(gpus, sizes, forms, seed), draws)

        self._check_room(min(possible, choices.sample), "samples")
        if strategy == "cover":
            masks = list(strategies.cover(gpus, sizes, forms))
        else:
            masks, missed = quick(self._host, gpus, sizes, forms, min(maker.order for maker in self._makers))
            if missed and not suite.expect:
                self._notes.append(f"cannot expose here: {'; '.join(missed)}")
        planned = {(mask.gpus, mask.form) for mask in masks}
        runnable = [size for size in sizes if size <= self._host.most_visible]
        drawn = strategies.drawn(gpus, runnable, forms, seed)
        unplanned = (mask for mask in drawn if (mask.gpus, mask.form) not in planned)
        return [*masks, *itertools.islice(unplanned, choices.sample)]


def suites_of_shard(names: Iterable[str], shard: tuple[int, int] | None) -> list[str]:
    """Returns a shard's suites. They are dealt out by position, so a shard is the same on every host."""
    number, total = shard or (1, 1)
    return list(names)[number - 1 :: total]


def _only_named(plan: Plan, unplanned: list[Cell], cell_ids: Sequence[str]) -> Plan:
    by_id = {cell.id: cell for cell in unplanned + plan.cells}
    for cell_id in cell_ids:
        if cell_id not in by_id:
            hint = suggest(cell_id, itertools.islice(by_id, MOST_IDS_SEARCHED))
            raise UsageError(f"there is no cell {cell_id!r} on this host. {hint}")
    cells = [by_id[cell_id] for cell_id in dict.fromkeys(cell_ids)]
    suites = {cell.suite for cell in cells}
    return Plan([policy for policy in plan.policies if policy.name in suites], cells)


def make_plan(config: Config, host: Host, choices: Choices, resolve: Resolver) -> Plan:
    """Returns the plan for the chosen suites on a host."""
    plan = Plan([], [])
    unplanned = []
    for name in suites_of_shard(config.suites, choices.shard):
        planner = _SuitePlanner(config, name, host, choices, room=MOST_CELLS - len(plan.cells))
        plan.cells.extend(planner.cells(resolve))
        plan.policies.append(planner.policy())
        for cell_id in choices.cells:
            unplanned += planner.named(cell_id)
    if choices.cells:
        return _only_named(plan, unplanned, choices.cells)
    return plan
