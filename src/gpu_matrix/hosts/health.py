"""Tells a host's own problems from a suite's."""

from gpu_matrix.errors import HostError, suggest
from gpu_matrix.hosts.driver_versions import OLDEST_BRANCH, branch, cuda_version
from gpu_matrix.hosts.model import Host
from gpu_matrix.hosts.probe_client import Answers
from gpu_matrix.vocabulary.terms import MASK, ORDER, ORDERS, Environment

_PACKAGES = "On Debian or Ubuntu: apt-get install libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri"
_NO_DEVICE = "CUDA_ERROR_NO_DEVICE"
_STUB = "CUDA_ERROR_STUB_LIBRARY"


def has_no_driver(answers: Answers) -> bool:
    """Say whether the machine has no NVIDIA driver. The CUDA toolkit's link-time stub is none."""
    cuda = answers.cuda[-1]
    if cuda.error == _STUB:
        return not answers.gpus
    return cuda.missing and answers.nvml_missing


def check_driver(answers: Answers, env: Environment) -> None:
    """Raise HostError if there are no lists to show."""
    _check_age(answers)
    unmasked = answers.cuda[-1]
    lacks_only_gpus = unmasked.error == _NO_DEVICE and answers.gpus
    if unmasked.error and not lacks_only_gpus and not answers.healthy_beside_odd:
        raise cuda_does_not_start(unmasked.error)
    if answers.nvml_error:
        raise HostError(
            f"the NVIDIA driver is installed but broken: NVML fails ({answers.nvml_error}). "
            "A container needs `utility` in NVIDIA_DRIVER_CAPABILITIES."
        )
    if env.get(ORDER, ORDERS[0]) not in ORDERS:
        raise HostError(f"the driver refuses {ORDER}={env[ORDER]!r}. {suggest(env[ORDER], ORDERS)}")


def cuda_does_not_start(error: str) -> HostError:
    """Return the error for a driver whose CUDA does not start, whatever the mask."""
    return HostError(
        f"the NVIDIA driver is installed but broken: CUDA does not start ({error}). "
        "Check nvidia-smi, or test without a GPU with --host simulated."
    )


def _check_age(answers: Answers) -> None:
    """NVML gives the driver's version. Where NVML fails, CUDA's library still says how old it is."""
    installed = branch(answers.driver)
    served = answers.cuda[-1].version
    if installed is not None and installed < OLDEST_BRANCH:
        found = f"is {answers.driver}"
    elif installed is None and 0 < served < cuda_version(OLDEST_BRANCH):
        found = f"serves CUDA {served // 1000}.{served % 1000 // 10} at most"
    else:
        return
    raise HostError(
        f"the NVIDIA driver is too old: it {found}, and the oldest that gpu-matrix supports is {OLDEST_BRANCH}. "
        "Upgrade it, or test without a GPU with --host simulated."
    )


def witness_problems(answers: Answers) -> list[str]:
    """Say so if the witness did not see the probe."""
    if answers.witnessed:
        return []
    if answers.gaps:
        return [f"nothing can be checked here: {answers.gaps[0]}."]
    last_words = answers.stderr.strip()[-400:]
    return [f"our LD_AUDIT library failed to load, so nothing can be checked. It needs glibc. {last_words}"]


def graphics_problems(host: Host, answers: Answers) -> list[str]:
    """Return the reasons why no suite that renders can be trusted on this host."""
    if answers.egl_error:
        return [f"EGL's loader is missing ({answers.egl_error}). {_PACKAGES}"]
    if host.mode == "simulated" and not answers.libraries.get("mesa"):
        return [f"the simulated host renders with Mesa, and Mesa's EGL library did not load. {_PACKAGES}"]
    if not any(entry.uuid for entry in host.egl):
        return [
            "EGL lists no NVIDIA GPU: NVIDIA's EGL library (libEGL_nvidia.so.0) is missing, or too old to give UUIDs. "
            "A container needs `graphics` in NVIDIA_DRIVER_CAPABILITIES."
        ]
    for uuid in host.allocation:
        index = host.egl_index(uuid)
        if index is None:
            return [f"CUDA lists {host.label(uuid)} and EGL does not. Leave it out of {MASK}."]
        if host.egl[index].broken:
            hint = f"Mesa's software renderer may be missing. {_PACKAGES}" if host.mode == "simulated" else ""
            return [f"EGL device {index} ({host.label(uuid)}) cannot be initialised. {hint}".strip()]
    return []
