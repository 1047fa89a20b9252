"""The command line. Each command's work is in commands/, and is imported only when it is asked for."""

import argparse
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, get_args

from gpu_matrix.errors import SIGNAL_BASE, Cancelled, ExitCode, GpuMatrixError, UsageError
from gpu_matrix.terms import Strategy

USUAL_OUT = Path("gpu-matrix-report")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _whole_number(text: str, lowest: int = 0) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < lowest:
        raise argparse.ArgumentTypeError(f"expected a whole number of {lowest} or more, found {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 1/3, found {text!r}")
    return int(match[1]), int(match[2])


def _runner(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"use letters, digits, '.', '_' and '-', not {text!r}")
    return text


def _add_host(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="auto, real, hardware, decoy[:PROFILE] or simulated[:PROFILE]")


def _add_planning(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--config", type=Path, metavar="FILE", help="default: ./matrix.yaml, or else the shipped suites")
    _add_host(parser)
    add("--suite", action="append", default=[], metavar="NAME", help="only this suite; may be repeated")
    add("--all-suites", action="store_true", help="include suites with `default: false`")
    add("--cell", action="append", default=[], metavar="ID", help="only this cell, with no follow-ups; may be repeated")
    add("--strategy", choices=get_args(Strategy), help="in place of each suite's own")
    add("--sample", type=_whole_number, default=0, metavar="N", help="add N random masks to each suite")
    add("--seed", help="for --sample (default: today's date) and the random strategy")
    add("--shard", type=_shard, metavar="I/N", help="only the Ith of N shares of the suites, counting from 1")


def _add_comparing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--baseline", type=Path, metavar="REPORT", help="mark findings new, fixed or unchanged since this report")
    add("--history", type=Path, metavar="FILE", help="a baseline that may not exist yet, and that this report replaces")


def _add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=USUAL_OUT, metavar="DIR", help="default: %(default)s")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gpu-matrix", description="Finds code that uses the wrong GPU when CUDA_VISIBLE_DEVICES is set."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="name", metavar="COMMAND")

    def command(name: str, job: str, ending: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(name, help=job, description=job, epilog=ending, allow_abbrev=False)

    run = command("run", "run suites under chosen masks and report", "With `-- COMMAND` at the end, that is the suite.")
    _add_planning(run)
    _add_out(run)
    run.add_argument("--jobs", "-j", type=lambda text: _whole_number(text, 1), metavar="N", help="most cells at once")
    run.add_argument("--resume", action="store_true", help="run only the cells that --out has no result for")
    run.add_argument("--failed", action="store_true", help="as --resume, and rerun the cells of its findings")
    run.add_argument(
        "--allow-outside", action="store_true", help="carry on after a context lands outside the allocation"
    )
    run.add_argument("--runner", type=_runner, metavar="NAME", help="name this host, for merging and baselines")
    run.add_argument("--slurm", action="store_true", help="submit each shard as a Slurm job, wait, and merge")
    _add_comparing(run)

    plan = command("plan", "list the cells and why each is there")
    _add_planning(plan)
    plan.add_argument("--json", action="store_true")
    plan.add_argument("--github", action="store_true", help="print the GitHub Actions job matrix for `runners`")

    devices = command("devices", "show every GPU list side by side")
    _add_host(devices)
    devices.add_argument("--json", action="store_true")
    devices.add_argument("--save", type=Path, metavar="FILE", help="write this host as a profile")

    execute = command("exec", "run one command as a cell would", "The command comes last, after `--`.")
    _add_host(execute)
    execute.add_argument("--mask", metavar="M", help="CUDA_VISIBLE_DEVICES for the command; takes a lease")
    execute.add_argument("--slot", type=_whole_number, metavar="N", help="where the real GPU goes on a decoy host")
    execute.add_argument("--align", action="store_true", help="point rendering libraries at CUDA device 0's GPU")

    report = command("report", "judge a journal again and write its reports")
    report.add_argument("folder", type=Path, metavar="DIR")
    _add_comparing(report)

    merge = command("merge", "join the journals of shards or hosts into one report")
    merge.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="a report folder, or a folder of them")
    merge.add_argument("-c", "--config", type=Path, metavar="FILE", help="require each of its runners to be there")
    _add_out(merge)
    _add_comparing(merge)

    init = command("init", "write a starter matrix.yaml, noxfile and workflow, overwriting nothing")
    init.add_argument(
        "--source", metavar="URL", help="where they install gpu-matrix from; default: where this one came from"
    )
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    own, command = (
        (list(words[: words.index("--")]), words[words.index("--") + 1 :]) if "--" in words else (list(words), [])
    )
    if "--mask" in own[:-1]:  # argparse would take -1,0 for a flag
        at = own.index("--mask")
        own[at : at + 2] = [f"--mask={own[at + 1]}"]
    parser = build_parser()
    options = parser.parse_args(own)
    if not options.name and not options.version:
        parser.error("name a command")
    if "--" in words and not (command and options.name in ("run", "plan", "exec")):
        parser.error("`--` is followed by the command for run, plan or exec")
    options.command = list(command)
    return options


def _dispatch(words: Sequence[str]) -> int:
    options = parse(words)
    if options.version:
        print(f"gpu-matrix {importlib.import_module('importlib.metadata').version('gpu-matrix')}")
        return ExitCode.OK
    code: int = importlib.import_module(f"gpu_matrix.commands.{options.name}").main(options)
    sys.stdout.flush()
    return code


def main(words: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return int(_dispatch(sys.argv[1:] if words is None else words))
    except (GpuMatrixError, Cancelled) as error:
        message, code = str(error), error.exit_code
    except KeyboardInterrupt:
        message, code = "cancelled by SIGINT", SIGNAL_BASE + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGNAL_BASE + signal.SIGPIPE
    except OSError as error:
        message, code = f"{error.filename or 'the system'}: {error.strerror or error}", ExitCode.COULD_NOT_TEST
    from gpu_matrix.report.terminal import say

    say(f"gpu-matrix: {message}", "red", error=True)
    return int(code)
