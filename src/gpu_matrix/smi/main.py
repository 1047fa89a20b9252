"""Chooses the form of output, and prints it."""

import contextlib
import ctypes
import signal
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from typing import TextIO

from gpu_matrix.site.events import record
from gpu_matrix.smi import gpus, log_text, log_xml, queries, summary, topology
from gpu_matrix.smi.errors import NOT_AVAILABLE, OTHER_ERROR, Refusal, Unsupported
from gpu_matrix.smi.options import Options, check_combination, items, parse

PROGRAM_NAME = b"nvidia-smi"
USUAL_LOOP_SECONDS = 5
USAGE = """\
nvidia-smi of a gpu-matrix host. It answers:
  nvidia-smi [-L | -q [-d SECTIONS | -x] | topo -m | --version | --help-query-gpu]
  nvidia-smi (--query-gpu=FIELDS | --query-compute-apps=FIELDS) --format=csv[,noheader][,nounits]
with -i GPUS, -f FILE, and -l [SECONDS] or -lms MILLISECONDS."""


def _chosen_gpus(options: Options) -> list[gpus.Gpu]:
    if "--id" not in options:
        return gpus.every_gpu()
    return gpus.gpus_named(items(options["--id"]))


def _lines(options: Options) -> Iterable[str]:
    if "--help" in options:
        return [USAGE]
    if "--help-query-gpu" in options:
        return [f'"{field}"\n' for field in queries.gpu_fields()]
    if "--version" in options:
        return summary.versions()
    chosen = _chosen_gpus(options)
    layout = options.get("--format", "csv")
    if "--query-gpu" in options:
        return queries.query_gpus(chosen, options["--query-gpu"], layout)
    if "--query-compute-apps" in options:
        return queries.query_compute_apps(chosen, options["--query-compute-apps"], layout)
    if "--list-gpus" in options:
        return summary.short_list(chosen)
    if "topo" in options:
        return topology.matrix(chosen)
    if "--xml-format" in options:
        return log_xml.xml_log(chosen)
    if "--query" in options:
        return log_text.text_log(chosen, options.get("--display"))
    return summary.table(chosen)


def _loop_seconds(options: Options) -> float | None:
    try:
        if "--loop-ms" in options:
            return abs(int(options["--loop-ms"])) / 1000
        if "--loop" in options:
            return int(options["--loop"] or USUAL_LOOP_SECONDS)
    except ValueError:
        raise Refusal("The loop interval must be a whole number.") from None
    return None


def _open_output(options: Options) -> contextlib.AbstractContextManager[TextIO]:
    if "--filename" not in options:
        return contextlib.nullcontext(sys.stdout)
    try:
        return open(options["--filename"], "w")
    except OSError:
        raise Refusal(f"Failed to create the log file {options['--filename']}\n", OTHER_ERROR) from None


def _run(options: Options) -> None:
    check_combination(options)
    seconds = _loop_seconds(options)
    later_rounds = options | {"--format": options.get("--format", "csv") + ",noheader"}
    gpus.start()
    with _open_output(options) as output:
        while True:
            output.writelines(f"{line}\n" for line in _lines(options))
            output.flush()
            if seconds is None:
                return
            time.sleep(seconds)
            options = later_rounds


def _take_the_programs_name() -> None:
    """Events carry libc's name for their process, which would be that of Python."""
    ctypes.c_char_p.in_dll(ctypes.CDLL(None), "__progname").value = PROGRAM_NAME


def main(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    warnings.simplefilter("ignore", DeprecationWarning)  # nvidia-ml-py's, about calls that every driver has
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `nvidia-smi | head` ends quietly
    _take_the_programs_name()
    try:
        _run(parse(arguments))
    except KeyboardInterrupt:  # the usual end of a loop
        return 0
    except Refusal as refusal:
        print(refusal)
        return refusal.code
    except Unsupported as unsupported:
        for what in unsupported.args:
            print(f"gpu-matrix: this host's nvidia-smi does not answer {what}. Use --host real.", file=sys.stderr)
            record("unsupported", call=f"nvidia-smi {what}")
        return NOT_AVAILABLE
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
