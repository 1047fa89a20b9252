"""The fix to offer for a cause."""

from gpu_matrix.journal.events import DeviceMismatch
from gpu_matrix.judge.ledger.model import Use
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.judge.placement.confirmation import is_of_a_rank
from gpu_matrix.others.renderers import (
    NATIVE_RENDERERS,
    SELECTORS,
    VULKAN_LIBRARIES,
    WITHOUT_SELECTOR,
    fix_by_selector,
)
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.kinds import KINDS
from gpu_matrix.vocabulary.terms import MASK

_BY_MASK_ORIGIN = {
    "lost": f"With {MASK} unset a process sees every GPU. Keep the variable, and pass it on to every child.",
    "written": f"A new {MASK} replaces the one that the process was given, and is read in the host's numbers. "
    "Choose among the entries that it had, or write a UUID.",
    "inherited": f"A child's {MASK} replaces its parent's, and is read in the host's numbers. "
    "Give the child one of the parent's own entries, or a UUID.",
}
_BY_WHAT_WAS_GIVEN = {
    "memory": "Switch to the memory's device around the call: `with torch.cuda.device(tensor.device):`, a "
    "c10::cuda::CUDAGuard, or cudaSetDevice in the thread that launches.",
    "stream": "Use a stream that was made on the device that launches, or switch to the stream's device first.",
    "event": "An event belongs to the device that was current when it was made. Select the device first, and make "
    "one event for each.",
}


def has_ranks(cause: Cause) -> bool:
    """Returns whether some of the cause's processes or tests compute on another ordinal than 0."""
    return any(map(is_of_a_rank, cause.reported))


def _is_the_users_line(cause: Cause) -> bool:
    """Returns whether the device was chosen by a line of the user's own, and not by a library or a program."""
    use = cause.example
    return bool(use.site) and not use.library_site and use.library not in NATIVE_RENDERERS


def _snippet(use: Use) -> str:
    api = use.api
    if use.is_native:
        return f"gpu-matrix snippet {api} --language c prints a header with {api}_index(ordinal), for C and C++."
    return f"gpu-matrix snippet {api} prints {api}_index(ordinal), to paste into the project."


def _in_the_code(use: Use, library: str, ordinal: str) -> str:
    api = use.api
    if api == "vulkan" and library in VULKAN_LIBRARIES:
        return VULKAN_LIBRARIES[library].format(ordinal=ordinal)
    if api == "egl" and library in WITHOUT_SELECTOR:
        return WITHOUT_SELECTOR[library].format(ordinal=ordinal)
    if api == "egl" and library in SELECTORS:
        return f"Give {library} that index, and not one of the code's own."
    if api == "vulkan" and not use.is_native:
        return f"{APIS[api].fix} gpu_matrix.vulkan_index(ordinal) finds its index."
    return APIS[api].fix


def _for_graphics(cause: Cause, *, selector_helps: bool, confinement_helps: bool) -> list[str]:
    """Returns the ways to fix it. The first is for whoever owns the faulty line, if the user does."""
    api = cause.example.api
    library = cause.library or ""
    ordinal = "ordinal" if has_ranks(cause) else "0"
    is_selectable = api == "egl" and library in SELECTORS
    owns_the_line = _is_the_users_line(cause)
    if is_selectable and selector_helps and cause.rule != "ordinal-as-index":
        ways = [fix_by_selector(library, ordinal)]
    else:
        ways = [_in_the_code(cause.example, library, ordinal)]
        owns_the_line = owns_the_line or is_selectable  # the library was given its index by the caller
        if confinement_helps and not owns_the_line:
            ways.insert(0, "Run it with gpu-matrix exec --confine, or fix the code.")
    if owns_the_line and api != "glx":
        ways.insert(0, _snippet(cause.example))
    elif cause.example.is_native and api != "glx":
        ways.append(_snippet(cause.example))
    if has_ranks(cause):
        ways.append("Each rank or test passes the CUDA ordinal that it computes on.")
    if confinement_helps and owns_the_line:
        ways.append("With no change to the code, run it with gpu-matrix exec --confine.")
    if api == "egl" and cause.rule == "mask-number-as-index":
        ways.append(
            "--confine cannot help a program that uses the mask's number. "
            "If a variable sets its device, it needs --align."
        )
    return ways


def fix_for(cause: Cause, *, selector_helps: bool, confinement_helps: bool) -> str:
    """Returns the fix. The flags say what may cure a graphics cause from outside its code, as far as is known."""
    use = cause.example
    if fix := KINDS[cause.kind].fix:
        return fix
    if cause.kind == "ordinal-ignored":
        if use.work == "graphics":
            snippet = "" if use.api == "glx" else f" {_snippet(use)}"
            return f"Render on the GPU behind that ordinal. {APIS[use.api].fix}{snippet}"
        return "Select that ordinal before the first CUDA call, in every thread and child that makes one."
    if isinstance(use.event, DeviceMismatch):
        return _BY_WHAT_WAS_GIVEN[use.event.given]
    if use.work == "cuda":
        return _BY_MASK_ORIGIN["lost" if use.mask is None else use.mask_origin]
    if use.work == "nvml":
        can_be_mended = _is_the_users_line(cause) or use.is_native
        return f"{_snippet(use)} {APIS[use.api].fix}" if can_be_mended else APIS[use.api].fix
    return " ".join(_for_graphics(cause, selector_helps=selector_helps, confinement_helps=confinement_helps))
