"""The fix to offer for a cause."""

from dataclasses import dataclass

from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.others.renderers import (
    API_ADVICE,
    IN_CODE,
    NATIVE_RENDERERS,
    READS_SELECTOR_ON_IMPORT,
    REFUSES_A_PLAIN_INDEX,
    SELECTORS,
    VULKAN_LIBRARIES,
    WITHOUT_SELECTOR,
)
from gpu_matrix.vocabulary.terms import MASK, Api, Kind

_BY_KIND: dict[Kind, str] = {
    "nvml-on-hidden-gpu": "NVML and nvidia-smi ignore the mask. Look the GPU up by the UUID that CUDA gives "
    "(nvmlDeviceGetHandleByUUID, or nvidia-smi --id=UUID).",
    "mask-set-too-late": f"Set {MASK} before the first CUDA call, or start a new process.",
    "stray-cuda-context": "Select the device before the first CUDA call, in every thread that makes one.",
}


@dataclass(frozen=True)
class Remedies:
    """What may cure a graphics cause from outside its code, as far as is known."""

    selector: bool = False
    confinement: bool = False


def _for_a_mask(cause: Cause) -> str:
    if cause.example.use.mask is None:
        return f"With {MASK} unset a process sees every GPU. Keep the variable, and pass it on to every child."
    if cause.example.mask_origin == "written":
        return (
            f"A new {MASK} replaces the one that the process was given, and is read in the host's numbers. "
            "Choose among the entries that it had, or write a UUID."
        )
    return (
        f"A child's {MASK} replaces its parent's, and is read in the host's numbers. "
        "Give the child one of the parent's own entries, or a UUID."
    )


def has_ranks(cause: Cause) -> bool:
    """Returns whether some of the cause's processes or tests compute on another ordinal than 0."""
    return any(seen.computes_on and 0 not in seen.computes_on for seen in cause.shown)


def _is_the_users_line(cause: Cause) -> bool:
    """Returns whether the device was chosen by Python of the user's own, and not by a library or a program."""
    use = cause.example.use
    return bool(use.site) and not use.library_site and use.library not in NATIVE_RENDERERS


def _snippet(api: Api) -> str:
    return f"gpu-matrix snippet {api} prints {api}_index(ordinal), to paste into the project."


def _with_a_selector(cause: Cause, library: str) -> str:
    moment = "importing it" if library in READS_SELECTOR_ON_IMPORT else "the first context"
    ways = f"Run it with gpu-matrix exec --align, or call gpu_matrix.align() before {moment}"
    ordinal = "0"
    if has_ranks(cause):
        ways = f"Call gpu_matrix.align(ordinal) before {moment}"
        ordinal = "ordinal"
    if library in IN_CODE:
        ways += f", or write {IN_CODE[library].format(index=f'gpu_matrix.egl_index({ordinal})')}"
    if library in REFUSES_A_PLAIN_INDEX:
        return f"{library} refuses an EGL index that is not in the mask. {ways}."
    return f"{library} takes an EGL index from {SELECTORS[library][0]}. {ways}."


def _in_the_code(cause: Cause) -> str:
    library = cause.library or ""
    if cause.family == "vulkan" and library in VULKAN_LIBRARIES:
        return VULKAN_LIBRARIES[library]
    if cause.family != "egl":
        return API_ADVICE[cause.example.use.api]
    if library in WITHOUT_SELECTOR and has_ranks(cause):
        return WITHOUT_SELECTOR[library].replace("egl_index(0)", "egl_index(ordinal)")
    if library in WITHOUT_SELECTOR:
        return WITHOUT_SELECTOR[library]
    if library in SELECTORS:
        return f"Give {library} that index, and not one of the code's own."
    return "Open the EGL device whose EGL_DEVICE_UUID_EXT is your CUDA device's UUID."


def _for_graphics(cause: Cause, remedies: Remedies) -> list[str]:
    """Returns the ways to fix it. The first is for whoever owns the faulty line, if the user does."""
    api = cause.example.use.api
    library = cause.library or ""
    is_selectable = api == "egl" and library in SELECTORS
    owns_the_line = _is_the_users_line(cause)
    if is_selectable and remedies.selector and cause.rule != "ordinal-as-index":
        ways = [_with_a_selector(cause, library)]
    else:
        ways = [_in_the_code(cause)]
        owns_the_line = owns_the_line or is_selectable  # the library was given its index by the caller
        if remedies.confinement and not owns_the_line:
            ways.insert(0, "Run it with gpu-matrix exec --confine, or else mend the code.")
    if owns_the_line and api != "glx":
        ways.insert(0, _snippet(api))
    if has_ranks(cause):
        ways.append("Each rank or test passes the CUDA ordinal that it computes on.")
    if remedies.confinement and owns_the_line:
        ways.append("With no change to the code, run it with gpu-matrix exec --confine.")
    if api == "egl" and cause.rule == "mask-number-as-index":
        ways.append(
            "--confine cannot help a program that uses the mask's number. If it has a selector, it needs --align."
        )
    return ways


def fix_for(cause: Cause, remedies: Remedies) -> str:
    """Returns the fix."""
    use = cause.example.use
    if cause.kind == "nvml-on-hidden-gpu" and _is_the_users_line(cause):
        return f"{_snippet('nvml')} {_BY_KIND[cause.kind]}"
    if cause.kind in _BY_KIND:
        return _BY_KIND[cause.kind]
    if use.api == "cuda":
        return _for_a_mask(cause)
    return " ".join(_for_graphics(cause, remedies))
