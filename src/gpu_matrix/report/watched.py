"""What `gpu-matrix watch` says when its command has ended."""

from collections.abc import Mapping, Sequence

from gpu_matrix.hosts.model import Host
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.single import SeenUse
from gpu_matrix.report import text
from gpu_matrix.report.terminal import columns, say
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.wording import counted

MOST_ROWS = 100
NOTHING_SEEN = (
    "gpu-matrix: saw nothing: no process made a CUDA or graphics context, or read a GPU through NVML. "
    "A program inside a container cannot be checked."
)


def describe_use(host: Host, seen: SeenUse) -> str:
    """Returns the warning about a use in the wrong place."""
    where = f" at {seen.site}" if seen.site else ""
    return f"{seen.kind}: {seen.program} used {host.label(seen.uuid)} through {APIS[seen.api].name}{where}"


def _note(host: Host, seen: SeenUse) -> str:
    if seen.kind:
        return seen.kind
    if seen.api == "nvml" and seen.uuid not in host.allocation:
        return "harmless, as when reading every GPU"
    return ""


def print_uses(host: Host, uses: Mapping[SeenUse, int], processes: Mapping[SeenUse, int]) -> None:
    """Prints a table, wrong uses first. `uses` gives one process id for each, and `processes` how many there were."""
    if not uses:
        say(NOTHING_SEEN, "yellow", error=True)
        return
    shown = sorted(uses, key=lambda seen: seen.kind is None)[:MOST_ROWS]
    rows = [["process", "API", "GPU", "line", ""]]
    for seen in shown:
        others = processes.get(seen, 1) - 1
        process = f"{seen.program} ({uses[seen]}{f' and {others} more' if others else ''})"
        rows.append([process, APIS[seen.api].name, host.label(seen.uuid), seen.site or "-", _note(host, seen)])
    heading, *lines = columns(rows, "  ")
    say("gpu-matrix: the GPUs that were used, by nvidia-smi's numbers", "bold", error=True)
    say(heading, "dim", error=True)
    for seen, line in zip(shown, lines, strict=True):
        say(line, "red" if seen.kind else "", error=True)
    if len(uses) > len(shown):
        say(f"  and {len(uses) - len(shown)} more", "dim", error=True)


def print_conclusion(findings: Sequence[Finding], problems: Sequence[str], *, saw_something: bool) -> None:
    """Prints each finding with its fix, and whatever could not be watched."""
    for finding in findings:
        say(text.one_line(f"{finding.kind}: {' '.join(finding.explanation)}"), "red", error=True)
        if finding.fix:
            say(f"  fix: {text.one_line(finding.fix)}", error=True)
    for problem in problems:
        say(f"gpu-matrix: {problem}", "yellow", error=True)
    if findings:
        say(f"gpu-matrix: {counted(len(findings), 'finding')}.", "red", error=True)
    elif saw_something and not problems:
        say("gpu-matrix: the job kept to its own GPUs.", "green", error=True)
