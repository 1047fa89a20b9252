"""A cell, and the making of one."""

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from gpu_matrix.config.known_file import Accepted
from gpu_matrix.config.matrix import Known, Same, Suite
from gpu_matrix.hosts.model import Host, form_of, mask_numbers, swap_uuid
from gpu_matrix.vocabulary.terms import (
    FASTEST_FIRST,
    GPU_ORDINAL,
    ORDER,
    Axes,
    CudaOrdinal,
    Form,
    Habit,
    Kind,
    Purpose,
    Tests,
    Uuid,
)

USUAL_FOLLOW_UPS = 24
LONGEST_PART = 40
LONGEST_ID = 160
_DIGEST_ROOM = 10
"""A part is shortened only if that saves more than its digest adds."""
_FORM_IN_ID: dict[Form, str] = {"index": "index", "uuid": "uuid", "uuid-prefix": "prefix", "mig": "mig"}
_FORM_FROM_ID = {word: form for form, word in _FORM_IN_ID.items()}
_ISOLATED = "isolated"


@dataclass(frozen=True, slots=True)
class Cell:
    """One run of a suite, under one mask and one value of each axis."""

    id: str
    suite: str
    mask: str | None
    gpus: tuple[Uuid, ...]
    """What the mask leaves visible, by CUDA ordinal."""
    axes: Axes
    why: str
    order: str = FASTEST_FIRST
    control: bool = False
    bare: bool = False
    """On a decoy host: the real GPU with no decoys."""
    not_covered: str | None = None
    """Why this host cannot run the cell."""
    pinned: tuple[str, ...] = ()
    """Selector variables that a follow-up points at the right EGL device."""
    purpose: Purpose = "planned"
    parent: str | None = None
    """The cell that a follow-up finishes, repeats or varies."""
    confined: bool = False
    """EGL and Vulkan list only the visible GPUs, as under `exec --confine`."""
    tests: tuple[str, ...] = ()
    """The only tests that it runs. To save time, it imports no other test file."""
    leave_out: tuple[str, ...] = ()
    """Tests that it does not run. Naming these, and not the others, lets one run that exists only under a mask."""
    whole: bool = True
    """It runs the whole suite, but for any test that would stop it."""
    hardest: bool = False
    """Its mask shows the most kinds of fault, so it runs every test whatever the other cells leave out."""
    needless_for: tuple[Habit, ...] = ()
    """In tests with these habits, the plan's other masks expose every fault that this one does."""
    isolated: bool = False
    """Every list holds only its GPUs, renumbered, and its mask is in those numbers."""

    def host_inside(self, host: Host) -> Host:
        """Returns the host as the cell's processes see it."""
        return host.isolated_to(self.gpus) if self.isolated else host

    @property
    def gpu_ordinal(self) -> CudaOrdinal:
        """The ordinal that a suite is given to work on. The highest is the least likely to be right by chance."""
        return CudaOrdinal(0 if self.control or self.mask is None else max(len(self.gpus) - 1, 0))

    @property
    def family(self) -> object:
        """Equal for cells with the same axis values, which have one control and one hardest mask between them."""
        return tuple(self.axes.items())

    @property
    def follow_up(self) -> bool:
        return self.purpose != "planned"

    @property
    def corrected(self) -> bool:
        """It was pinned or confined, so its graphics had help in finding the right GPU."""
        return bool(self.pinned) or self.confined


@dataclass(frozen=True)
class SuitePolicy:
    """What the judge needs to know of a suite. It is journalled, so it holds no command or environment."""

    name: str
    order: str = FASTEST_FIRST
    listed: bool = False
    expect: Kind | None = None
    known: tuple[Known, ...] = ()
    same: tuple[Same, ...] = ()
    exclude: tuple[dict[str, tuple[str | None, ...]], ...] = ()
    max_cuda_contexts: int | None = None
    notes: tuple[str, ...] = ()
    """What the plan cannot show on this host."""
    needs: tuple[Literal["graphics", "cuda", "hardware"], ...] = ()
    follow_ups: int = USUAL_FOLLOW_UPS
    """The most follow-up cells."""
    session: str | None = None
    """The nox session or tox environment that the suite runs."""
    group: str | None = None
    """The suite as its user wrote it, if that became one suite for each session."""
    tests: Tests = "all"
    """What masked cells run, if the suite has a control to learn it from."""
    needs_several_gpus: bool = False
    """No masked cell has only one GPU."""
    accepted: tuple[Accepted, ...] = ()
    """Its entries of the known file."""
    gives_the_ordinal: bool = False
    """Its command, arguments or `env` have {gpu-ordinal}, so that GPU is the one that all of it is meant to use."""
    asks_for_isolation: bool = False
    """It has `options: [isolated]`, so tests that only compute run in those cells too."""

    @property
    def written_name(self) -> str:
        """The suite's name as its user wrote it, which all of its sessions share."""
        return self.group or self.name

    @staticmethod
    def of(name: str, suite: Suite, host: Host) -> "SuitePolicy":
        """Returns the policy of a suite on a host."""
        order = suite.env.get(ORDER, host.order) or FASTEST_FIRST
        words = [*(suite.command or suite.pytest or ()), *filter(None, suite.env.values())]
        return SuitePolicy(
            name,
            order,
            bool(suite.masks),
            suite.expect,
            suite.known,
            suite.same,
            suite.exclude,
            suite.max_cuda_contexts,
            needs=suite.needs,
            needs_several_gpus=1 not in suite.gpus,
            gives_the_ordinal=any(GPU_ORDINAL in word for word in words),
            asks_for_isolation="isolated" in suite.options,
        )


def plan_notes(policies: Iterable[SuitePolicy]) -> list[str]:
    """Returns each note once, after the suites that it holds for."""
    suites: dict[str, list[str]] = {}
    for policy in policies:
        for note in policy.notes:
            suites.setdefault(note, []).append(policy.name)
    return [f"{', '.join(names)}: {note}" for note, names in suites.items()]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def slug(text: str) -> str:
    """Returns a text that is safe in a shell and a file name. Texts that differ stay different."""
    if re.fullmatch(r"\w[\w-]*", text, re.ASCII) and len(text) <= LONGEST_PART:
        return text
    readable = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:LONGEST_PART]
    return f"{readable}_{_digest(text)}".lstrip("_")


def _axes_in_id(axes: Axes) -> str:
    text = ""
    for name, value in axes.items():
        text += f".{slug(name)}"
        if value is not None:
            text += f"-{slug(value)}"
    if len(text) > LONGEST_ID // 2:
        return f".axes-{_digest(text)}"
    return text


class CellMaker:
    """Makes one suite's cells under one choice of axis values."""

    def __init__(self, host: Host, policy: SuitePolicy, axes: Axes) -> None:
        self.host = host
        self.policy = policy
        self.axes = axes
        self.order = axes.get(ORDER, policy.order) or FASTEST_FIRST
        self._prefix = slug(policy.name)
        self._suffix = _axes_in_id(axes)

    def _make(
        self,
        part: str,
        mask: str | None,
        gpus: tuple[Uuid, ...],
        why: str,
        *,
        control: bool = False,
        bare: bool = False,
    ) -> Cell:
        real = self.host.real_uuid
        not_covered = None
        if "hardware" in self.policy.needs and not self.host.reaches_real_drivers:
            not_covered = "needs hardware, and this host is simulated"
        elif real and len(gpus) > self.host.most_visible:
            not_covered = f"needs {len(gpus)} real GPUs, and a decoy host has one"
        elif real and mask and gpus and not bare:
            # CUDA knows the slot's GPU by its real UUID, so that is what the mask must say.
            mask = swap_uuid(mask, gpus[0], real)
        if len(part) > LONGEST_PART + _DIGEST_ROOM:
            part = f"{part[:LONGEST_PART]}_{_digest(part)}"
        cell_id = f"{self._prefix}.{part}{self._suffix}"
        return Cell(cell_id, self.policy.name, mask, gpus, self.axes, why, self.order, control, bare, not_covered)

    def masked(self, gpus: tuple[Uuid, ...], form: Form, why: str) -> Cell:
        """Returns the cell whose mask names these GPUs in this spelling."""
        numbers = "-".join(map(str, self.host.numbers(gpus, self.order)))
        cell = self._make(f"{_FORM_IN_ID[form]}-{numbers}", self.host.spell(gpus, form, self.order), gpus, why)
        if form == "mig" and not self.host.can_name_mig_instances:
            return replace(cell, not_covered="needs a simulated host, which alone can give any GPU a MIG- name")
        return cell

    def as_typed(self, mask: str, gpus: tuple[Uuid, ...], why: str) -> Cell:
        """Returns the cell with exactly this mask, which leaves `gpus` visible."""
        for form in _FORM_IN_ID:
            if gpus and form_of(mask) == form and mask == self.host.spell(gpus, form, self.order):
                return self.masked(gpus, form, why)
        return self._make(f"mask-{slug(mask)}" if mask else "empty", mask, gpus, why)

    def control(self) -> Cell:
        """Returns the cell that leaves the caller's own choice of GPUs as it is."""
        host = self.host
        if host.real_uuid and self.policy.needs_several_gpus and host.most_visible > 1:
            return self._control_on_decoys()
        mask = host.control_mask(self.order)
        if host.real_uuid:
            why = "the control: the bare real GPU"
            return self._make("control", mask, (host.real_uuid,), why, control=True, bare=True)
        gpus = host.allocation if host.mask is not None else self.in_cuda_order(host.allocation)
        why = "the control: your environment as it is"
        if host.mask is None and mask is not None:
            why = "the control: every GPU that can be tested"
        return self._make("control", mask, gpus, why, control=True)

    def in_cuda_order(self, gpus: Collection[Uuid]) -> tuple[Uuid, ...]:
        """Returns these GPUs by rising mask number."""
        return tuple(uuid for uuid in self.host.cuda[self.order] if uuid in gpus)

    def isolated(self, gpus: tuple[Uuid, ...], why: str) -> Cell:
        """Returns the cell that has these GPUs as a container would. Its id keeps the host's numbers."""
        numbers = "-".join(map(str, self.host.numbers(gpus, self.order)))
        mask = self.host.isolated_to(gpus).spell(gpus, "index", self.order)
        cell = replace(self._make(f"{_ISOLATED}-{numbers}", mask, gpus, why), isolated=True)
        if not self.host.can_change_its_lists:
            return replace(cell, not_covered="needs a simulated or decoy host, whose lists can be renumbered")
        return cell

    def _control_on_decoys(self) -> Cell:
        """The bare GPU would fail a suite that needs several, so its control sees all the decoys."""
        gpus = self.in_cuda_order(self.host.allocation)
        mask = None if gpus == self.host.cuda[self.order] else self.host.spell(gpus, "index", self.order)
        return self._make("control", mask, gpus, "the control: every decoy", control=True)

    def bare_with_mask(self, why: str) -> Cell | None:
        """Returns the decoy host's counterpart of a mask that hides nothing."""
        if not self.host.real_uuid or self.host.mask is not None:
            return None
        return self._make("bare-0", "0", (self.host.real_uuid,), why, bare=True)

    def named(self, cell_id: str) -> Cell | None:
        """Returns the generated cell with this id, whichever strategy or seed first chose it."""
        kinds = "|".join([*_FORM_FROM_ID, _ISOLATED])
        pattern = rf"{re.escape(self._prefix)}\.({kinds})-([0-9-]+){re.escape(self._suffix)}"
        match = re.fullmatch(pattern, cell_id)
        if not match:
            return None
        numbers = mask_numbers(match[2].replace("-", ","))
        listed = self.host.cuda[self.order]
        if not numbers or len(set(numbers)) < len(numbers) or max(numbers) >= len(listed):
            return None
        gpus = tuple(listed[number] for number in numbers)
        if not set(gpus) <= set(self.host.allocation):
            return None
        why = "asked for with --cell"
        if match[1] == _ISOLATED:
            return self.isolated(gpus, why)
        return self.masked(gpus, _FORM_FROM_ID[match[1]], why)


def is_excluded(cell: Cell, policy: SuitePolicy) -> bool:
    """Returns whether one of the suite's `exclude` rules matches the cell."""
    if not policy.exclude:
        return False
    values = {"form": form_of(cell.mask), "gpus": str(len(cell.gpus)), "mask": cell.mask} | cell.axes
    return any(all(values.get(key) in allowed for key, allowed in rule.items()) for rule in policy.exclude)
