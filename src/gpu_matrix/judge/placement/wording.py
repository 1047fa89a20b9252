"""Puts a cause into words: what the code does, one example, and what confirms it."""

from gpu_matrix.journal.events import DeviceMismatch
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.follow_ups import can_run_alone
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Use
from gpu_matrix.judge.phrases import ORDERS_DIFFER, assignment, setting, subject
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.judge.placement.confirmation import can_be_confined, tests_that_show
from gpu_matrix.judge.placement.fixes import fix_for, has_ranks
from gpu_matrix.others.libraries import is_same_for_one_model
from gpu_matrix.others.renderers import EVERY_SELECTOR
from gpu_matrix.others.runners import short_name
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import FASTEST_FIRST, MASK, Purpose, Uuid


def _entry(use: Use, uuid: Uuid | None) -> str | None:
    """Returns a GPU's place in the list of a use's API, if the cell saw such a list."""
    host, cell = use.column.host, use.column.cell
    listed = host.devices(use.api, cell.order)
    if uuid not in listed or cell.bare:
        return None
    index = listed.index(uuid)
    if use.api == "egl" and uuid and uuid != use.uuid:
        index = host.egl_index(uuid) or 0  # the best of a GPU's entries
    return f"{APIS[use.api].name} device {index}"


def _habit(cause: Cause) -> str:
    use = cause.example
    api = APIS[use.api]
    if cause.rule == "mask-number-as-index":
        return f"uses the mask's number as {api.an_index}"
    if cause.rule == "ordinal-as-index":
        return f"uses its CUDA ordinal as {api.an_index}"
    if cause.rule == "fixed-index":
        return f"{api.verb} {_entry(use, use.uuid) or use.column.host.label(use.uuid)} whatever the mask"
    return f"{api.verb} the wrong device"


def _right_device(use: Use) -> str:
    visible = use.column.cell.gpus
    if not use.computes_on and not visible:
        return "CUDA has no device"
    ordinal, own = max(use.computes_on.items()) if use.computes_on else (0, visible[0])
    return f"CUDA device {ordinal} is {_entry(use, own) or use.column.host.label(own)}"


def _wrong_device(use: Use) -> str:
    gpu = use.column.host.label(use.uuid)
    if use.fault == "graphics-cuda-split":
        gpu += ", where the process does not compute"
    elif use.uuid:
        gpu += ", which the mask hides"
    entry = _entry(use, use.uuid)
    return f"{entry}: {gpu}" if entry else gpu


def _about_an_index(cause: Cause, who: str) -> list[str]:
    use = cause.example
    cell = use.column.cell
    sentences = [
        f"{who} {_habit(cause)}.",
        f"Under {setting(cell)}, {_right_device(use)}.",
        f"It used {_wrong_device(use)}.",
    ]
    if use.has_another_mask:
        sentences.append(f"That process had {assignment(MASK, use.mask)}.")
    if use.api == "nvml" and cause.rule == "mask-number-as-index" and cell.order == FASTEST_FIRST:
        sentences.append(f"{ORDERS_DIFFER}, so this shows only with mixed GPU models.")
    elif use.api == "nvml" and all(is_same_for_one_model(each.call) for each in cause.reported):
        sentences.append("GPUs of one model give the same answer, so this shows only with mixed GPU models.")
    return sentences


def _about_a_mismatch(mismatch: DeviceMismatch, under: str, who: str) -> list[str]:
    here, there = f"device {mismatch.ordinal}", f"device {mismatch.owner}"
    if mismatch.only_asks:
        return [
            f"{who} uses one device's memory without switching to that device.",
            f"Under {under}, {here} was current, and CUDA refused it a pointer to memory of {there}.",
        ]
    if mismatch.given == "event":
        other = "a stream" if "Record" in mismatch.call else "an event"
        return [
            f"{who} uses an event with another device than the one that it was made on.",
            f"Under {under}, {mismatch.call} was given an event of {there} and {other} of {here}.",
        ]
    given = "a stream" if mismatch.given == "stream" else "memory"
    return [
        f"{who} launches a kernel on one device with {given} of another.",
        f"Under {under}, {mismatch.kernel or 'the kernel'} was launched on {here} with {given} of {there}.",
    ]


def _about_the_ordinal(use: Use, who: str) -> list[str]:
    cell = use.column.cell
    did = "rendered" if use.work == "graphics" else "computed"
    ordinal = next(ordinal for ordinal, uuid in enumerate(cell.gpus) if uuid == use.uuid)
    return [
        f"{who} does not keep to the GPU that it is given.",
        f"Under {setting(cell)} it was given ordinal {cell.gpu_ordinal}, and {did} on ordinal {ordinal}: "
        f"{use.column.host.label(use.uuid)}.",
    ]


def _about_cuda(ledger: Ledger, use: Use, who: str) -> list[str]:
    under = setting(use.column.cell)
    gpu = ledger.host.label(use.uuid)
    own_mask = assignment(MASK, use.mask)
    if use.fault == "mask-set-too-late":
        return [
            f"{who} sets {own_mask} after CUDA has started, when it has no effect.",
            f"Under {under} it computed on {gpu}.",
        ]
    if isinstance(use.event, DeviceMismatch):
        return _about_a_mismatch(use.event, under, who)
    if use.fault == "stray-cuda-context" and not ledger.policy.max_cuda_contexts:
        own = ", ".join(str(ordinal) for ordinal in use.computes_on if ordinal != use.ordinal)
        return [
            f"{who} leaves a CUDA context on another process's GPU, where it holds memory until the end.",
            f"Under {under}, a process that works on ordinal {own} also made one on ordinal {use.ordinal}.",
        ]
    if use.fault == "stray-cuda-context":
        ordinals = ", ".join(map(str, sorted(use.computes_on)))
        limit = ledger.policy.max_cuda_contexts
        return [f"{who} has CUDA contexts on ordinals {ordinals} under {under}, and max_cuda_contexts is {limit}."]
    process = f"a process that gave itself {own_mask}" if use.mask_origin == "written" else f"a process with {own_mask}"
    did = "asked CUDA for" if use.ordinal is None else "computed on"
    return [f"{who} computes outside its mask.", f"Under {under}, {process} {did} {gpu}, which is hidden."]


def _rerun(ledger: Ledger, use: Use, purpose: Purpose) -> Column | None:
    """Returns the latest pinned or confined rerun of a use's cell that had its tests."""
    for column in reversed(ledger.columns):
        is_its_rerun = column.cell.purpose == purpose and column.origin is use.column.origin
        if is_its_rerun and all(column.row(test).state not in ("left-out", "set-aside") for test in use.tests):
            return column
    return None


def _made_its_context(use: Use, rerun: Column) -> bool:
    return any(other.api == use.api and other.site == use.site for other in rerun.uses)


def _outcome_on_the_right_gpu(cause: Cause, rerun: Column) -> str:
    rows = [rerun.row(test) for test in cause.tests or [COMMAND]]
    failing = [row.test for row in rows if row.outcome == "failed" or row.state == "never-reached"]
    if not failing:
        return "passes"
    who = f"{short_name(failing[0])} " if len(rows) > 1 else ""
    return f"renders on the right GPU, but {who}does not pass"


def _confirmation(ledger: Ledger, cause: Cause) -> tuple[list[str], str]:
    """Returns what the corrected reruns showed, and the fix that they leave."""
    use = cause.example
    sentences = []
    pinned = _rerun(ledger, use, "pinned")
    if pinned and cause.category == "egl" and _made_its_context(use, pinned):
        index = pinned.host.egl_index(pinned.cell.gpus[0])
        is_every = pinned.cell.pinned == EVERY_SELECTOR
        chosen = f"every library's device variable set to {index}" if is_every else f"{pinned.cell.pinned[0]}={index}"
        if pinned in cause.wrong_in:
            sentences.append(f"With {chosen} it still goes wrong, so the code chooses the device itself.")
        else:
            sentences.append(f"With {chosen} it {_outcome_on_the_right_gpu(cause, pinned)}.")
    # Ranks that all take one device stay together in a confined list too.
    confinement_helps = can_be_confined(cause) and (cause.rule == "ordinal-as-index" or not has_ranks(cause))
    if cause.category == use.api and use.work == "graphics" and (confined := _rerun(ledger, use, "confined")):
        confinement_helps = _made_its_context(use, confined) and confined not in cause.wrong_in
        if confinement_helps:
            sentences.append(f"With --confine it {_outcome_on_the_right_gpu(cause, confined)}.")
    return sentences, fix_for(cause, selector_helps=pinned not in cause.wrong_in, confinement_helps=confinement_helps)


def finding_of_cause(ledger: Ledger, cause: Cause) -> Finding:
    """Returns a cause as a finding."""
    use = cause.example
    who = subject(cause.tests, (use.site or "").rpartition(":")[0] or use.program or "The command")
    if cause.kind == "ordinal-ignored":
        sentences = _about_the_ordinal(use, who)
    else:
        sentences = _about_cuda(ledger, use, who) if use.api == "cuda" else _about_an_index(cause, who)
    confirmation, fix = _confirmation(ledger, cause)
    sentences += confirmation
    if any(test in ledger.needing_others for test in cause.own_tests):
        sentences.append("It behaves differently when it runs without the suite's other tests.")
    if any(each.column.is_outside_allocation(each) for each in cause.reported):
        sentences.append("It reached a GPU outside your allocation, which may be someone else's.")
    return Finding(
        cause.kind,
        ledger.policy.name,
        cause.tests,
        cells=list(dict.fromkeys(column.id_in_findings for column in (*cause.columns, *cause.out_of_range_in))),
        shown_by=[use.column.origin.cell.id],
        explanation=sentences,
        rule=cause.rule,
        fix=fix,
        site=use.site,
        function=use.function,
        library_site=use.library_site,
        mask_site=use.mask_site,
        shows_alone=can_run_alone(ledger, tests_that_show(cause)),
        known_reason=cause.known_reason,
    )
