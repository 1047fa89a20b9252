"""The command line. Each command's work is in commands/, and is imported only when it is asked for."""

import argparse
import gc
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from gpu_matrix import options
from gpu_matrix.errors import SIGNAL_BASE, Cancelled, ExitCode, GpuMatrixError, UsageError
from gpu_matrix.fixes import snippets
from gpu_matrix.vocabulary.terms import Strategy, Tests


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _PrintVersion(argparse.Action):
    """Unlike argparse's own action, this looks the version up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: object, **also_unused: object) -> NoReturn:
        from importlib import metadata

        print(f"gpu-matrix {metadata.version('gpu-matrix')}")
        parser.exit()


def _whole_number(text: str, lowest: int = 0) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < lowest:
        raise argparse.ArgumentTypeError(f"expected a whole number of {lowest} or more, found {text!r}")
    return int(text)


def _positive_number(text: str) -> int:
    return _whole_number(text, lowest=1)


def _seconds(text: str) -> float:
    from gpu_matrix.config.fields import read_seconds

    try:
        seconds = float(read_seconds(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if not seconds:
        raise argparse.ArgumentTypeError(f"expected a time above 0, found {text!r}")
    return seconds


def _shard(text: str) -> options.Shard:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 1/3, found {text!r}")
    return options.Shard(int(match[1]), int(match[2]))


def _runner(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"use letters, digits, '.', '_' and '-', not {text!r}")
    return text


def _add_host(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="auto, real, hardware, decoy[:PROFILE] or simulated[:PROFILE]")


def _add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"default: {options.USUAL_OUT}")


def _add_only_tests(parser: argparse.ArgumentParser) -> None:
    help_text = "only this test, class or file, in every cell; may be repeated"
    parser.add_argument("--test", dest="only_tests", action="append", metavar="ID", help=help_text)


def _add_planning(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--config", type=Path, metavar="FILE", help="default: ./matrix.yaml, or else the shipped suites")
    _add_host(parser)
    add("--suite", dest="suites", action="append", metavar="NAME", help="only this suite; may be repeated")
    add("--all-suites", action="store_true", help="include suites with `default: false`")
    add("--cell", dest="cells", action="append", metavar="ID", help="only this cell, and no follow-up; may be repeated")
    add("--strategy", choices=get_args(Strategy), help="in place of each suite's own")
    add("--sample", type=_whole_number, metavar="N", help="add N random masks to each suite")
    add("--seed", help="for --sample (default: today's date) and the random strategy")
    add("--shard", type=_shard, metavar="I/N", help="only the Ith of N shares of the suites, counting from 1")


def _add_reporting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", "-v", action="store_true", help="also print each cell, the grids and every note")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--baseline", type=Path, metavar="REPORT", help="say what is new, fixed or not checked since this report")
    add("--history", type=Path, metavar="FILE", help="a baseline that may not exist yet, and that this report replaces")


def _define_run(parser: argparse.ArgumentParser) -> None:
    """Run suites under chosen masks and report."""
    parser.epilog = "With `-- COMMAND` at the end, that is the suite. `-- -k x` adds arguments for pytest."
    add = parser.add_argument
    _add_planning(parser)
    _add_out(parser)
    add("--jobs", "-j", type=_positive_number, metavar="N", help="most cells at once")
    add("--tests", choices=get_args(Tests), help="masked cells run the tests that a mask can affect, or all")
    _add_only_tests(parser)
    add("--follow-ups", type=_whole_number, metavar="N", help="most cells added to a suite to explain its findings")
    add("--timeout", type=_seconds, metavar="T", help="for each cell, such as 30s or 2h, in place of its suite's")
    add("--resume", action="store_true", help="run only the cells that --out has no result for")
    add("--failed", action="store_true", help="as --resume, and rerun the cells of its findings")
    add("--allow-outside", action="store_true", help="carry on after a context lands outside the allocation")
    add("--runner", type=_runner, metavar="NAME", help="name this host, for merging and baselines")
    add("--slurm", action="store_true", help="submit each shard as a Slurm job, wait, and merge")
    _add_reporting(parser)


def _define_plan(parser: argparse.ArgumentParser) -> None:
    """List the cells and why each is there."""
    _add_planning(parser)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--github", action="store_true", help="print the GitHub Actions job matrix for `runners`")


def _define_devices(parser: argparse.ArgumentParser) -> None:
    """Show every GPU list side by side."""
    _add_host(parser)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write this host as a profile")


def _define_exec(parser: argparse.ArgumentParser) -> None:
    """Run one command as a cell would."""
    parser.epilog = "The command comes last, after `--`. With --cell it is optional, and `-- --pdb` adds arguments."
    add = parser.add_argument
    _add_host(parser)
    add("--cell", metavar="ID", help="run this cell of a suite, on the terminal")
    add("-c", "--config", type=Path, metavar="FILE", help="the file with that suite")
    _add_only_tests(parser)
    add("--mask", metavar="M", help="CUDA_VISIBLE_DEVICES for the command; takes a lease, except with --confine")
    add("--slot", type=_whole_number, metavar="N", help="where the real GPU goes on a decoy host")
    add("--align", action="store_true", help="point rendering libraries at CUDA device 0's GPU")
    add("--confine", action="store_true", help="make EGL and Vulkan list only the visible GPUs, in CUDA's order")
    add("--print-env", action="store_true", help="print shell lines that do the same, and run no command")


def _define_watch(parser: argparse.ArgumentParser) -> None:
    """Run a job as it is, and say which GPUs it used."""
    parser.epilog = "The command comes last, after `--`."
    _add_host(parser)
    parser.add_argument("--strict", action="store_true", help="exit 1 if it used a wrong GPU")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the usual reports here")


def _define_snippet(parser: argparse.ArgumentParser) -> None:
    """Print code that finds a CUDA device in another API's list, to paste into a project."""
    parser.add_argument("api", choices=snippets.APIS)
    parser.add_argument(
        "--language", choices=snippets.LANGUAGES, help="python (the default), or c: a header for C and C++"
    )


def _define_report(parser: argparse.ArgumentParser) -> None:
    """Judge a journal again and write its reports."""
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("-c", "--config", type=Path, metavar="FILE", help="apply this file's `known` entries")
    _add_reporting(parser)


def _define_accept(parser: argparse.ArgumentParser) -> None:
    """Accept the last run's findings and unchecked tests, so that only new ones fail."""
    parser.epilog = "They go into gpu-matrix-known.yaml, beside matrix.yaml or else in the working folder."
    add = parser.add_argument
    add("folder", type=Path, nargs="?", default=options.USUAL_OUT, metavar="DIR", help="default: %(default)s")
    add("--prune", action="store_true", help="add nothing, and remove the entries that the run found fixed")
    add("-c", "--config", type=Path, metavar="FILE", help="the matrix.yaml to write beside; default: the run's")


def _define_merge(parser: argparse.ArgumentParser) -> None:
    """Join the journals of shards or hosts into one report."""
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="DIR", help="a report folder, or a folder of them")
    add("-c", "--config", type=Path, metavar="FILE", help="require each of its runners to be there")
    _add_out(parser)
    _add_reporting(parser)


def _define_init(parser: argparse.ArgumentParser) -> None:
    """Write a starter matrix.yaml, noxfile and workflow, overwriting nothing."""
    parser.add_argument(
        "--source", metavar="URL", help="where they install gpu-matrix from; default: where this one came from"
    )


_COMMANDS: dict[str, tuple[Callable[[argparse.ArgumentParser], None], type]] = {
    "run": (_define_run, options.RunOptions),
    "plan": (_define_plan, options.PlanOptions),
    "devices": (_define_devices, options.DevicesOptions),
    "exec": (_define_exec, options.ExecOptions),
    "watch": (_define_watch, options.WatchOptions),
    "snippet": (_define_snippet, options.SnippetOptions),
    "report": (_define_report, options.ReportOptions),
    "accept": (_define_accept, options.AcceptOptions),
    "merge": (_define_merge, options.MergeOptions),
    "init": (_define_init, options.InitOptions),
}
"""Each name is a module in commands/. Each function's docstring is its command's help."""


def _build_parser() -> argparse.ArgumentParser:
    description = "Finds code that uses the wrong GPU when CUDA_VISIBLE_DEVICES is set."
    parser = _Parser(prog="gpu-matrix", description=description)
    parser.add_argument("--version", action=_PrintVersion, nargs=0, default=argparse.SUPPRESS, help="print the version")
    commands = parser.add_subparsers(dest="name", metavar="COMMAND")
    for name, (define, _) in _COMMANDS.items():
        # A flag that is not given is left out, so that the only defaults are those in options.py.
        subparser = commands.add_parser(
            name,
            help=define.__doc__,
            description=define.__doc__,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )
        define(subparser)
    return parser


def parse(words: Sequence[str]) -> tuple[str, Any]:
    """Returns the name of the command that these words ask for, and its options."""
    own = list(words)
    command = None
    if "--" in own:
        command = own[own.index("--") + 1 :]
        own = own[: own.index("--")]
    if "--mask" in own[:-1]:  # argparse would take -1,0 for a flag
        at = own.index("--mask")
        own[at : at + 2] = [f"--mask={own[at + 1]}"]

    parser = _build_parser()
    given = vars(parser.parse_args(own))
    name = given.pop("name")
    if not name:
        parser.error("name a command")
    _, options_type = _COMMANDS[name]
    if command is not None:
        if not command or not hasattr(options_type, "command"):
            parser.error("`--` is followed by the command for run, plan, exec or watch")
        given["command"] = command
    for key, value in given.items():
        if isinstance(value, list):
            given[key] = tuple(value)
    return name, options_type(**given)


def _replace_stale_reports(words: Sequence[str], reason: str) -> None:
    """A run with a bad flag must not leave the last one's green reports."""
    from gpu_matrix.pipeline.reporting import replace_stale_reports

    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", type=Path, nargs="?", default=options.USUAL_OUT)
    if out := parser.parse_known_args(words)[0].out:
        replace_stale_reports(out, reason)


def _dispatch(words: Sequence[str]) -> int:
    try:
        name, its_options = parse(words)
    except UsageError as error:
        if words and words[0] in ("run", "merge"):
            _replace_stale_reports(words, str(error))
        raise
    code = importlib.import_module(f"gpu_matrix.commands.{name}").main(its_options)
    sys.stdout.flush()
    return int(code)


def _fail(message: str, code: int) -> int:
    from gpu_matrix.journal.redaction import SECRETS
    from gpu_matrix.report.terminal import say

    say(f"gpu-matrix: {SECRETS.hide(message)}", "red", error=True)
    return int(code)


def main(words: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # a large ledger has many objects and little garbage
    try:
        return _dispatch(sys.argv[1:] if words is None else words)
    except (GpuMatrixError, Cancelled) as error:
        return _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        return _fail("cancelled by SIGINT", SIGNAL_BASE + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGNAL_BASE + signal.SIGPIPE
    except OSError as error:
        return _fail(f"{error.filename or 'the system'}: {error.strerror or error}", ExitCode.COULD_NOT_TEST)
