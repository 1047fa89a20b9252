"""What the command line can say, as one frozen type for each command.

A field is named after its flag, unless it names the flag itself. `as_arguments` relies on that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple

from gpu_matrix.vocabulary.terms import Strategy, Tests

USUAL_OUT = Path("gpu-matrix-report")


class Shard(NamedTuple):
    """One of several shares of the suites, counting from 1."""

    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


@dataclass(frozen=True, kw_only=True)
class Planning:
    """The options that decide which cells there are."""

    config: Path | None = None
    host: str | None = None
    suites: tuple[str, ...] = field(default=(), metadata={"flag": "--suite"})
    all_suites: bool = False
    cells: tuple[str, ...] = field(default=(), metadata={"flag": "--cell"})
    strategy: Strategy | None = None
    sample: int = 0
    seed: str | None = None
    shard: Shard | None = None
    command: tuple[str, ...] = ()
    """The words after `--`: a command, or arguments for pytest."""


@dataclass(frozen=True, kw_only=True)
class Reporting:
    """The options of the commands that end in a report."""

    baseline: Path | None = None
    history: Path | None = None
    verbose: bool = False


@dataclass(frozen=True, kw_only=True)
class RunOptions(Planning, Reporting):
    out: Path = USUAL_OUT
    jobs: int | None = None
    tests: Tests | None = None
    only_tests: tuple[str, ...] = field(default=(), metadata={"flag": "--test"})
    follow_ups: int | None = None
    timeout: float | None = None
    resume: bool = False
    failed: bool = False
    allow_outside: bool = False
    runner: str | None = None
    slurm: bool = False

    @property
    def continues(self) -> bool:
        """The run builds on the journal that is already in `out`."""
        return self.resume or self.failed


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Planning):
    json: bool = False
    github: bool = False


class DevicesOptions(NamedTuple):
    host: str | None = None
    json: bool = False
    save: Path | None = None


class ExecOptions(NamedTuple):
    config: Path | None = None
    host: str | None = None
    cell: str | None = None
    only_tests: tuple[str, ...] = ()
    mask: str | None = None
    slot: int | None = None
    align: bool = False
    confine: bool = False
    print_env: bool = False
    command: tuple[str, ...] = ()


class WatchOptions(NamedTuple):
    host: str | None = None
    strict: bool = False
    out: Path | None = None
    command: tuple[str, ...] = ()


class SnippetOptions(NamedTuple):
    api: str
    language: str = "python"


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Reporting):
    folder: Path
    config: Path | None = None


@dataclass(frozen=True, kw_only=True)
class MergeOptions(Reporting):
    folders: tuple[Path, ...]
    config: Path | None = None
    out: Path = USUAL_OUT


class AcceptOptions(NamedTuple):
    folder: Path = USUAL_OUT
    prune: bool = False
    config: Path | None = None


class InitOptions(NamedTuple):
    source: str | None = None


def are_pytest_arguments(words: Sequence[str]) -> bool:
    """Returns whether the words after `--` start with a flag, and so are no command."""
    return bool(words) and words[0].startswith("-")


def as_arguments(options: RunOptions) -> list[str]:
    """Returns the arguments of `gpu-matrix run` that give these options."""
    arguments = []
    for option in fields(options):
        value = getattr(options, option.name)
        if option.name == "command" or value == option.default:
            continue
        flag = option.metadata.get("flag", "--" + option.name.replace("_", "-"))
        if value is True:
            arguments.append(flag)
        elif option.default == ():
            arguments += [f"{flag}={each}" for each in value]
        else:
            arguments.append(f"{flag}={value}")
    if options.command:
        arguments += ["--", *options.command]
    return arguments
