"""Puts a cause into words: what the code does, one example, and what confirms it."""

from gpu_matrix.journal.results import WHOLE_CELL
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import ORDERS_DIFFER, assignment, setting, subject
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.judge.placement.fixes import Remedies, fix_for, has_ranks
from gpu_matrix.judge.placement.requests import can_be_confined, shows_alone
from gpu_matrix.judge.placement.sightings import Sighting
from gpu_matrix.others.libraries import is_same_for_one_model
from gpu_matrix.others.renderers import EVERY_SELECTOR
from gpu_matrix.vocabulary.terms import API_NAMES, FASTEST_FIRST, MASK, Purpose, Uuid


def _entry(seen: Sighting, uuid: Uuid | None) -> str | None:
    """Returns a GPU's place in the list of a sighting's API, if the cell saw such a list."""
    host = seen.ran.host
    api = seen.use.api
    listed = host.devices(api, seen.ran.cell.order)
    if uuid not in listed or seen.ran.cell.bare:
        return None
    index = listed.index(uuid)
    if api == "egl" and uuid and uuid != seen.use.uuid:
        index = host.egl_index(uuid) or 0  # the best of a GPU's entries
    return f"{API_NAMES[api]} device {index}"


def _habit(cause: Cause) -> str:
    seen = cause.example
    api = API_NAMES[seen.use.api]
    article = "an" if seen.use.api in ("egl", "nvml") else "a"
    verb = {"egl": "renders on", "nvml": "reads", "vulkan": "uses"}.get(seen.use.api, f"uses {api} on")
    if cause.rule == "mask-number-as-index":
        return f"uses the mask's number as {article} {api} index"
    if cause.rule == "ordinal-as-index":
        return f"uses its CUDA ordinal as {article} {api} index"
    if cause.rule == "fixed-index":
        return f"{verb} {_entry(seen, seen.use.uuid) or seen.ran.host.label(seen.use.uuid)} whatever the mask"
    return f"{verb} the wrong device"


def _right_device(seen: Sighting) -> str:
    cell = seen.ran.cell
    if not seen.computes_on and not cell.gpus:
        return "CUDA has no device"
    ordinal, own = max(seen.computes_on.items()) if seen.computes_on else (0, cell.gpus[0])
    return f"CUDA device {ordinal} is {_entry(seen, own) or seen.ran.host.label(own)}"


def _wrong_device(cause: Cause) -> str:
    seen = cause.example
    gpu = seen.ran.host.label(seen.use.uuid)
    if cause.kind == "graphics-cuda-split":
        gpu += ", where the process does not compute"
    elif cause.kind != "graphics-on-software":
        gpu += ", which the mask hides"
    entry = _entry(seen, seen.use.uuid)
    return f"{entry}: {gpu}" if entry else gpu


def _what_the_host_needs(cause: Cause) -> list[str]:
    if cause.family != "nvml":
        return []
    if cause.rule == "mask-number-as-index" and cause.example.ran.cell.order == FASTEST_FIRST:
        return [f"{ORDERS_DIFFER}, so this needs a host with unlike cards."]
    if all(is_same_for_one_model(occurrence.shown[0].use.call) for occurrence in cause.occurrences):
        return ["Cards of one model give the same answer to this, so it needs a host with unlike cards."]
    return []


def _about_an_index(cause: Cause, who: str) -> list[str]:
    seen = cause.example
    sentences = [
        f"{who} {_habit(cause)}.",
        f"Under {setting(seen.ran.cell)}, {_right_device(seen)}.",
        f"It used {_wrong_device(cause)}.",
    ]
    if seen.use.mask != seen.ran.cell.mask:
        sentences.append(f"That process had {assignment(MASK, seen.use.mask)}.")
    return sentences + _what_the_host_needs(cause)


def _about_cuda(suite: SuiteRun, cause: Cause, who: str) -> list[str]:
    seen = cause.example
    under = setting(seen.ran.cell)
    gpu = suite.host.label(seen.use.uuid)
    own_mask = assignment(MASK, seen.use.mask)
    if cause.kind == "mask-set-too-late":
        return [
            f"{who} sets {own_mask} after CUDA has started, when it has no effect.",
            f"Under {under} it computed on {gpu}.",
        ]
    if cause.kind == "stray-cuda-context":
        ordinals = ", ".join(map(str, sorted(seen.computes_on)))
        limit = suite.policy.max_cuda_contexts
        return [f"{who} has CUDA contexts on ordinals {ordinals} under {under}, and max_cuda_contexts is {limit}."]
    process = f"a process with {own_mask}"
    if seen.mask_origin == "written":
        process = f"a process that gave itself {own_mask}"
    did = "asked CUDA for" if seen.use.ordinal is None else "computed on"
    return [f"{who} computes outside its mask.", f"Under {under}, {process} {did} {gpu}, which is hidden."]


def _reruns(suite: SuiteRun, cause: Cause, purpose: Purpose) -> list[CellResult]:
    """Returns the example's pinned or confined reruns that were given its tests, with the latest first."""
    example = cause.example
    reruns = [ran for ran in suite.cells if ran.cell.purpose == purpose and ran.cell.parent == example.ran.cell.id]
    return [ran for ran in reversed(reruns) if all(map(ran.was_given, suite.tests_of(example.use)))]


def _made_its_context(cause: Cause, rerun: CellResult) -> bool:
    use = cause.example.use
    return any(other.api == use.api and other.site == use.site for other in rerun.result.uses)


def _outcome_on_the_right_gpu(cause: Cause, rerun: CellResult) -> str:
    result = rerun.result
    if result.tests:
        # The sentence is about the example's test. Another that still fails has a finding of its own.
        passes = all(result.tests.get(test) != "failed" for test in cause.tests[:1])
    else:
        passes = result.status == "passed"
    return "passes" if passes else "renders on the right GPU, but does not pass"


def _about_the_pinned_rerun(cause: Cause, rerun: CellResult) -> str:
    index = rerun.host.egl_index(rerun.cell.gpus[0])
    chosen = f"{rerun.cell.pinned[0]}={index}"
    if rerun.cell.pinned == EVERY_SELECTOR:
        chosen = f"every known selector set to {index}"
    if rerun in cause.wrong_in:
        return f"With {chosen} it still goes wrong, so the code chooses the device itself."
    return f"With {chosen} it {_outcome_on_the_right_gpu(cause, rerun)}."


def _confirmation(suite: SuiteRun, cause: Cause) -> tuple[list[str], Remedies]:
    """Returns what the corrected reruns showed, in sentences and as the remedies that are left."""
    if not cause.example.use.is_graphics:
        return [], Remedies()
    sentences = []
    pinned = next((ran for ran in _reruns(suite, cause, "pinned") if _made_its_context(cause, ran)), None)
    if pinned and cause.family == "egl":
        sentences.append(_about_the_pinned_rerun(cause, pinned))
    # Ranks that all take one device stay together in a confined list too.
    confinement_helps = can_be_confined(cause) and (cause.rule == "ordinal-as-index" or not has_ranks(cause))
    for confined in _reruns(suite, cause, "confined")[:1]:
        confinement_helps = _made_its_context(cause, confined) and confined not in cause.wrong_in
        if confinement_helps:
            sentences.append(f"With --confine it {_outcome_on_the_right_gpu(cause, confined)}.")
    return sentences, Remedies(selector=pinned not in cause.wrong_in, confinement=confinement_helps)


def _mask_site(seen: Sighting) -> str | None:
    """Returns the line that most likely wrote the process's mask, if that is not the cell's."""
    use = seen.use
    if use.mask == seen.ran.cell.mask:
        return None
    writes = [change for change in seen.ran.result.mask_changes if change.mask == use.mask]
    # A process's own mask can outlast the test that wrote it. One that was given to another test's child cannot.
    writes = [change for change in writes if change.child in (None, use.pid) or change.test == use.test]
    writes.sort(key=lambda change: (use.pid != (change.child or change.pid), change.test != use.test))
    return writes[0].site if writes else None


def finding_of(suite: SuiteRun, cause: Cause) -> Finding:
    """Returns a cause as a finding."""
    use = cause.example.use
    tests = [test for test in cause.tests if test != WHOLE_CELL]
    who = subject(tests, (use.site or "").rpartition(":")[0] or use.program or "The command")
    sentences = _about_cuda(suite, cause, who) if use.api == "cuda" else _about_an_index(cause, who)
    confirmation, remedies = _confirmation(suite, cause)
    sentences += confirmation
    if any(occurrence.needs_neighbours for occurrence in cause.occurrences):
        sentences.append("It shows only when the suite's other tests run too.")
    if use.api != "nvml" and any(seen.ran.result.left_allocation and _is_outside(seen) for seen in cause.shown):
        sentences.append("It reached a GPU outside your allocation, which may be someone else's.")
    return Finding(
        cause.kind,
        suite.policy.name,
        tests,
        cells=[ran.cell.id for ran in cause.cells],
        shown_by=[suite.first_of_its_kind(cause.example.ran).cell.id],
        explanation=sentences,
        rule=cause.rule,
        fix=fix_for(cause, remedies),
        site=use.site,
        library_site=use.library_site,
        mask_site=_mask_site(cause.example),
        shows_alone=shows_alone(suite, cause),
        known_reason=cause.known_reason,
    )


def _is_outside(seen: Sighting) -> bool:
    return seen.ran.cell.bare or seen.use.uuid not in seen.ran.host.allocation
