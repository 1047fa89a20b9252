"""Cells that differ from a given cell in one thing."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import Host, form_of
from gpu_matrix.plan.cell import Cell, CellMaker, SuitePolicy, is_excluded
from gpu_matrix.plan.hardest import hardness
from gpu_matrix.plan.quick import orderings, quick
from gpu_matrix.vocabulary.terms import Axes, Form, Uuid

_FORMS: dict[str, Form] = {"index": "index", "uuid": "uuid", "uuid-prefix": "uuid-prefix", "mig": "mig"}


def repeat(cell: Cell) -> Cell:
    """Returns the same cell again. It gets an id of its own when it is scheduled."""
    if cell.purpose == "repeat" and cell.parent:
        return replace(cell, id=cell.parent)
    return replace(cell, purpose="repeat", parent=cell.id, why="a repeat, to see whether the result is flaky")


def pinned(cell: Cell, selectors: tuple[str, ...]) -> Cell:
    """Returns the cell with these selectors pointing at the right EGL device."""
    why = "the right EGL device is pinned, to confirm the cause"
    return replace(cell, id=f"{cell.id}.pinned", pinned=selectors, purpose="pinned", parent=cell.id, why=why)


def confined(cell: Cell) -> Cell:
    """Returns the cell as it would run under `exec --confine`."""
    why = "graphics is confined to the visible GPUs, to confirm the cause"
    return replace(cell, id=f"{cell.id}.confined", confined=True, purpose="confined", parent=cell.id, why=why)


def cells_of_size(host: Host, policy: SuitePolicy, axes: Axes, spellings: Collection[str], size: int) -> list[Cell]:
    """Returns a few cells for a test that needs this many GPUs, which the suite's `gpus` lacks."""
    maker = CellMaker(host, policy, axes)
    gpus = maker.in_cuda_order(host.allocation)
    forms = [form for name, form in _FORMS.items() if name in spellings]
    if size > len(gpus) or not forms or policy.listed:
        return []
    masks, _ = quick(host, gpus, [size], forms, maker.order)
    cells = (maker.masked(mask.gpus, mask.form, f"a test needs {size} GPUs") for mask in masks)
    return [cell for cell in cells if not is_excluded(cell, policy) and not cell.not_covered]


class Variations:
    """Makes the variations of one cell, leaving out those that the suite or the host rules out."""

    def __init__(self, host: Host, policy: SuitePolicy, cell: Cell) -> None:
        self._policy = policy
        self._cell = cell
        self._maker = CellMaker(host, policy, cell.axes)
        self._form = _FORMS.get(form_of(cell.mask))
        self.pool = tuple(uuid for uuid in host.cuda[cell.order] if uuid in host.allocation)
        """Every GPU that a mask may name, in rising order."""

    def respelled(self) -> list[Cell]:
        """Returns the cell with the same GPUs under another spelling. For an isolated cell that is the host's own."""
        if self._cell.isolated:
            return self._usable([self._maker.masked(self._cell.gpus, "index", "only the isolation changes")])
        why = "only the form of the mask changes"
        if self._cell.bare:
            return self._usable([self._maker.bare_with_mask(why)])
        form: Form = "uuid" if self._form == "index" else "index"
        return self._usable([self._maker.masked(self._cell.gpus or self.pool[:1], form, why)])

    def resized(self, count: int) -> list[Cell]:
        """Returns a cell with this many GPUs, which keeps as many of the cell's own as it can."""
        own = [uuid for uuid in self._cell.gpus if uuid in self.pool]
        chosen = [*own, *(uuid for uuid in self.pool if uuid not in own)][:count]
        gpus = tuple(uuid for uuid in self.pool if uuid in chosen)
        return self._usable([self._maker.masked(gpus, self._form or "index", "only the count changes")])

    def hardest_of_size(self, count: int) -> list[Cell]:
        """Returns the hardest cell with this many GPUs, in the cell's own spelling."""
        form = self._form or "index"
        choices = orderings(self.pool, min(count, len(self.pool)))
        gpus = max(choices, key=lambda gpus: hardness(self._maker.host, gpus, form, self._cell.order))
        return self._usable([self._maker.masked(gpus, form, "for tests that no planned mask has checked")])

    def every(self) -> list[Cell]:
        """Returns a cell for each thing that can change."""
        cells = self.respelled()
        if self._cell.bare or self._cell.isolated or self._form is None:
            return cells
        gpus = self._cell.gpus
        changed: list[Cell | None] = [self._maker.masked(gpus[::-1], self._form, "only the order changes")]
        changed += [self._maker.masked(other, self._form, "only the GPUs change") for other in self._other_gpus()]
        cells += self._usable(changed)
        for count in (1, len(gpus) + 1, len(self.pool)):
            cells += self.resized(count)
        if self._form == "index":
            cells += self._usable([self._maker.bare_with_mask("only the count of hidden GPUs changes")])
        return cells

    def _other_gpus(self) -> Iterator[tuple[Uuid, ...]]:
        """Yields the lowest and the highest GPUs, in the same order as the cell's."""
        gpus = self._cell.gpus
        rising = sorted(gpus, key=self.pool.index)
        for chosen in (self.pool[: len(gpus)], self.pool[-len(gpus) :]):
            yield tuple(chosen[rising.index(uuid)] for uuid in gpus)

    def _usable(self, cells: Iterable[Cell | None]) -> list[Cell]:
        if self._policy.listed:  # "exactly these masks"
            return []
        usable = []
        for cell in cells:
            if cell is None or cell.not_covered or is_excluded(cell, self._policy):
                continue
            varied = replace(cell, purpose="neighbour", parent=self._cell.id)
            if self._cell.pinned and not cell.bare:
                varied = pinned(varied, self._cell.pinned)
            elif self._cell.confined and not cell.bare:
                varied = confined(varied)
            usable.append(varied)
        return usable
