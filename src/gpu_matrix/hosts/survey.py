"""Makes a Host of the lists that the probe finds in an environment."""

from gpu_matrix.hosts import allocation, health
from gpu_matrix.hosts.layers.simulation import Simulation
from gpu_matrix.hosts.model import UNIDENTIFIED, GraphicsDevice, Host
from gpu_matrix.hosts.probe_client import Answers, ask
from gpu_matrix.vocabulary.terms import FASTEST_FIRST, MASK, ORDER, ORDERS, Environment, GraphicsApi, Uuid


def host_as_found(env: Environment, answers: Answers) -> Host:
    """Describe the machine that the probe saw, which is the simulated one if `env` has that layer."""
    simulation = Simulation.found_in(env)
    order = env.get(ORDER, FASTEST_FIRST)
    mask = env.get(MASK)
    cuda = _cuda_lists(env, answers)
    host = Host(
        mode="simulated" if simulation else "real",
        spec=f"simulated:{simulation.profile_name}" if simulation else "real",
        driver=answers.driver,
        gpus=tuple(answers.gpus),
        graphics=_graphics_lists(answers),
        cuda=cuda,
        allocation=cuda[order] if mask is None else tuple(answers.cuda[0].uuids),
        order=order,
        mask=mask,
    )
    return allocation.leave_out_unusable(host) if mask is None else host


def _cuda_lists(env: Environment, answers: Answers) -> dict[str, tuple[Uuid, ...]]:
    """Return what each mask number names, under each device order.

    That is CUDA's list with no mask, except beside an odd GPU. There CUDA may list a MIG instance alone, or fail to
    start until a mask hides a lost GPU, so it is asked about each number in turn.
    """
    unmasked = dict(zip(ORDERS, answers.cuda[1:], strict=True))
    first = unmasked[FASTEST_FIRST]
    if answers.healthy_beside_odd <= set(first.uuids):
        return {order: tuple(answer.uuids) for order, answer in unmasked.items()}
    lists = {order: _ask_each_number(env, order, len(answers.gpus)) for order in ORDERS}
    if not first.error:
        return {order: _without_unused_numbers(listed) for order, listed in lists.items()}
    if answers.healthy_beside_odd.isdisjoint(lists[FASTEST_FIRST]):
        raise health.cuda_does_not_start(first.error)
    return lists


def _ask_each_number(env: Environment, order: str, count: int) -> tuple[Uuid, ...]:
    """A GPU that is lost, or in MIG mode with no instance, may take a number and not answer to it."""
    answers = ask(env, [{MASK: str(number), ORDER: order} for number in range(count)]).cuda
    return tuple(
        answer.uuids[0] if answer.uuids else Uuid(f"{UNIDENTIFIED}number-{number}")
        for number, answer in enumerate(answers)
    )


def _without_unused_numbers(listed: tuple[Uuid, ...]) -> tuple[Uuid, ...]:
    while listed and listed[-1].startswith(UNIDENTIFIED):
        listed = listed[:-1]
    return listed


def _graphics_lists(answers: Answers) -> dict[GraphicsApi, tuple[GraphicsDevice, ...]]:
    """Vulkan has a list only if one of NVIDIA's GPUs is in it. Otherwise a program has no right choice to make."""
    lists: dict[GraphicsApi, tuple[GraphicsDevice, ...]] = {"egl": _egl_devices(answers)}
    if any(device.uuid for device in answers.vulkan):
        lists["vulkan"] = tuple(answers.vulkan)
    return lists


def _egl_devices(answers: Answers) -> tuple[GraphicsDevice, ...]:
    """Return EGL's list. Other vendors' devices have UUIDs too, which are dropped."""
    nvidia = {gpu.uuid for gpu in answers.gpus}
    return tuple(
        device if device.uuid in nvidia or device.cuda_extension else GraphicsDevice() for device in answers.egl
    )
