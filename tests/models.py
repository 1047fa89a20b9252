"""Hosts, plans and runs built in memory, for testing the pure stages."""

import json

from gpu_matrix.config import document
from gpu_matrix.config.loading import from_document
from gpu_matrix.hosts.model import Gpu, GraphicsDevice, Host
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.records import FORMAT, Header
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.next_step import next_steps
from gpu_matrix.judge.verdict import judge
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.planner import Choices, make_plan


def make_host(count, egl=None, cuda=None, allocation=None, vulkan=None):
    uuids = [f"GPU-{n * 0x9E3779B1 % 2**32:08x}-0000-0000-0000-000000000000" for n in range(1, count + 1)]
    fastest = tuple(uuids[n] for n in cuda or range(count))
    graphics = {
        "egl": tuple(GraphicsDevice(None if n is None else uuids[n], n is not None) for n in egl or range(count))
    }
    if vulkan:
        graphics["vulkan"] = tuple(GraphicsDevice(None if n is None else uuids[n]) for n in vulkan)
    return Host(
        mode="simulated",
        spec="simulated:test",
        driver="580",
        gpus=tuple(Gpu(uuid, n, minor=n) for n, uuid in enumerate(uuids)),
        graphics=graphics,
        cuda={"FASTEST_FIRST": fastest, "PCI_BUS_ID": tuple(uuids)},
        allocation=tuple(fastest[n] for n in allocation) if allocation else fastest,
        mask=",".join(map(str, allocation)) if allocation else None,
    )


def read_config(text):
    return from_document(document.parse("matrix.yaml", text if isinstance(text, bytes) else text.encode()))


def plan(host, choices=None, **keys):
    config = read_config(json.dumps({"suites": {"s": {"command": ["true"], **keys}}}))
    return make_plan(config, host, choices or Choices(), lambda mask, order: tuple(host.resolve(mask, order)))


def run_to_the_end(host, observe, **keys):
    """Does what the judge asks until it is content. `observe` gives the record of a cell."""
    planned = plan(host, **keys)
    run = Run(Header(FORMAT, "", host, tuple(planned.policies), len(planned.cells), "", "", ("gpu-matrix", "run")))
    for cell in planned.cells:
        run.add(cell)
    for _ in range(100):
        for step in next_steps(run, may_stray={"s"}):
            run.add(step)
            if isinstance(step, Cell):
                run.add(observe(step))
        if run.ended:
            return run
    raise AssertionError("the judge never stops asking")


def play(host, behave, **keys):
    """Runs a plan and its follow-ups. `behave` gives a cell's Result fields, or whether it passed."""

    def observe(cell):
        did = behave(cell)
        fields = did if isinstance(did, dict) else {"status": "passed" if did else "failed"}
        return Result(cell.id, **{"status": "passed", "seconds": 1} | fields)

    return run_to_the_end(host, observe, **{"tests": "all"} | keys)


def diagnoses(run):
    return [(each.kind, each.rule or each.axis) for each in judge(run).findings]
