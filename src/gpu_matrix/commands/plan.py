"""`gpu-matrix plan`."""

import json
import sys

from gpu_matrix.commands.github_jobs import jobs_of
from gpu_matrix.config.loading import Config
from gpu_matrix.errors import ExitCode
from gpu_matrix.hosts.model import Host
from gpu_matrix.options import PlanOptions
from gpu_matrix.pipeline.planning import find_host, fix_seed, plan_cells, read_config
from gpu_matrix.plan.cell import plan_notes
from gpu_matrix.plan.planner import Plan
from gpu_matrix.report import github
from gpu_matrix.report.json_report import cell_json, host_json, stream
from gpu_matrix.report.terminal import columns, say
from gpu_matrix.report.text import describe_host, short_mask

MOST_GITHUB_JOBS = 256


def _print_github_matrix(config: Config) -> None:
    runners = config.matrix.runners
    if sum(runner.shards for runner in runners) > MOST_GITHUB_JOBS:
        raise config.source.error(("runners",), f"these shards are past GitHub's limit of {MOST_GITHUB_JOBS} jobs")
    jobs = [job for runner in runners for job in jobs_of(runner)]
    matrix = json.dumps({"include": jobs})
    print(matrix)
    github.set_output("matrix", matrix)
    github.set_output("jobs", str(len(jobs)))


def _notes(host: Host, plan: Plan) -> list[str]:
    return [*host.notes, *plan_notes(plan.policies)]


def _print_json(host: Host, plan: Plan) -> None:
    members = {"host": host_json(host), "notes": _notes(host, plan), "cells": map(cell_json, plan.cells)}
    sys.stdout.writelines(stream(members))


def _print_table(host: Host, plan: Plan) -> None:
    rows = [["cell", "mask", "why"]]
    for cell in plan.cells:
        why = f"not covered: {cell.not_covered}" if cell.not_covered else cell.why
        rows.append([cell.id, short_mask(cell.mask), why])
    say(f"{len(plan.cells)} cells on a {describe_host(host)}", "bold")
    say("\n".join(columns(rows)))
    for note in _notes(host, plan):
        say(f"note: {note}")


def main(options: PlanOptions) -> int:
    """Prints the cells that `run` would start with."""
    config = read_config(options)
    if options.github:
        _print_github_matrix(config)
        return ExitCode.OK
    access = find_host(options, config)
    plan = plan_cells(fix_seed(options), config, access)
    if options.json:
        _print_json(access.host, plan)
    else:
        _print_table(access.host, plan)
    return ExitCode.OK
