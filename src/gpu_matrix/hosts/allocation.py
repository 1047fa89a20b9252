"""Which of a host's GPUs can be tested. One that cannot is left out, and does not stop the others."""

from dataclasses import replace

from gpu_matrix.hosts.model import UNIDENTIFIED, Gpu, Host, Trouble, form_of
from gpu_matrix.vocabulary.terms import MASK, Uuid

_TROUBLES: dict[Trouble, str] = {
    "denied": "this user may not open it",
    "lost": "it has fallen off the bus, or needs a reset",
    "no-pci": "NVML has no PCI information for it",
    "failing": "NVML cannot describe it",
}


def _why_unusable(host: Host, gpu: Gpu) -> str | None:
    if gpu.trouble:
        return _TROUBLES[gpu.trouble]
    if gpu.mig:
        return "it is in MIG mode, which has no graphics and numbers devices in its own way"
    if any(gpu.uuid not in listed for listed in host.cuda.values()):
        return "NVML lists it and CUDA does not"
    return None


def unusable_gpus(host: Host) -> dict[Uuid, str]:
    """Return each GPU that cannot be tested, with the reason as a clause."""
    reasons = {}
    for gpu in host.gpus:
        if reason := _why_unusable(host, gpu):
            reasons[gpu.uuid] = reason
    for uuid in host.allocation:
        if uuid not in host.devices("nvml"):
            reasons[uuid] = "CUDA counts it and NVML does not, as happens with a MIG instance"
    return reasons


def leave_out_unusable(host: Host) -> Host:
    """Return the host without such GPUs in its allocation, and with a note on each."""
    reasons = unusable_gpus(host)
    notes = [
        f"{host.label(uuid)} is NOT TESTED: {reason}"
        for uuid, reason in reasons.items()
        if uuid in host.devices("nvml") or not uuid.startswith(UNIDENTIFIED)
    ]
    allocation = tuple(uuid for uuid in host.allocation if uuid not in reasons)
    return replace(host, allocation=allocation, notes=(*host.notes, *notes))


def _named_in_vain(host: Host) -> list[Uuid]:
    """Return the GPUs that the caller may mean by the entry at which CUDA stopped reading their mask."""
    if not host.mask or form_of(host.mask) == "odd":
        return []
    unread = host.mask.split(",")[len(host.allocation) :]
    if not unread:
        return []
    entry = unread[0]
    named = [gpu.uuid for gpu in host.gpus if entry == str(gpu.nvml_index) or gpu.uuid.startswith(entry)]
    if named or entry.isdecimal():
        return named
    return [gpu.uuid for gpu in host.gpus if not gpu.is_identified]


def problems(host: Host) -> list[str]:
    """Say why there is nothing to test, or that the caller's own mask names a GPU that cannot be tested."""
    if host.mask is None:
        if host.allocation:
            return []
        return [" ".join(["this host has no GPU that can be tested.", *(f"{note}." for note in host.notes)])]
    reasons = unusable_gpus(host)
    for uuid in (*host.allocation, *_named_in_vain(host)):
        if uuid in reasons:
            return [
                f"your own {MASK}={host.mask!r} names {host.label(uuid)}, which cannot be tested: {reasons[uuid]}. "
                "Leave it out, or unset the mask."
            ]
    if not host.allocation:
        return [nothing_visible(host.mask)]
    return []


def nothing_visible(mask: str) -> str:
    """Say that the caller's mask leaves nothing to test."""
    return f"your own {MASK}={mask!r} leaves no GPU of this host visible. Unset it, or name the GPUs to test on."
