"""Judges one cell by itself, for a command that runs once."""

from typing import NamedTuple

from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.observation import Observation
from gpu_matrix.judge.ledger.model import Column, Use
from gpu_matrix.judge.ledger.reading import ledger_of, read_column
from gpu_matrix.judge.placement import mark_uses
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.terms import Api, Kind, Uuid


class SeenUse(NamedTuple):
    """A use of a GPU, as a person would tell it from others."""

    program: str
    api: Api
    uuid: Uuid | None
    site: str | None
    kind: Kind | None
    """None for a use in the right place."""


def _judge(host: Host, cell: Cell, observation: Observation) -> tuple[Column, list[Use]]:
    column = read_column(host, cell, observation)
    return column, [*column.uses, *mark_uses(ledger_of(host, SuitePolicy(cell.suite), [column]))]


def uses_seen(host: Host, cell: Cell, observation: Observation) -> dict[SeenUse, int]:
    """Returns each distinct use of a GPU, with the id of the first process that made it."""
    first_pids: dict[SeenUse, int] = {}
    for use in _judge(host, cell, observation)[1]:
        first_pids.setdefault(SeenUse(use.program, use.api, use.uuid, use.site or use.library_site, use.fault), use.pid)
    return first_pids


def describe_wrong_uses(host: Host, cell: Cell, observation: Observation) -> list[str]:
    """Returns a line for each reason that the decoys cannot tell, and for each distinct use of a wrong GPU."""
    column, uses = _judge(host, cell, observation)
    gaps = [gap for row in column.rows.values() for gap in row.gaps if gap.status == "not-covered"]
    lines = [f"not-covered: {gap.reason}" for gap in gaps]
    for use in uses:
        if use.fault:
            lines.append(f"{use.fault}: {use.site or use.library_site or use.program} used {host.label(use.uuid)}")
    return list(dict.fromkeys(lines))
