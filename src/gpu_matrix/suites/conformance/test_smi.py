"""Does this machine's nvidia-smi print what ours does, when both read this machine's NVML?

Only the names of fields and rows are stated. Their values could be serial numbers, or other people's programs.
"""

import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pynvml
import pytest

from gpu_matrix.smi.log_layout import read_layout
from gpu_matrix.smi.queries import gpu_fields
from gpu_matrix.suites.conformance.cards import Card
from gpu_matrix.suites.conformance.observing import OURS, Answer, unwatched
from gpu_matrix.vocabulary.terms import MASK

STAND_IN = [sys.executable, "-m", "gpu_matrix.smi.main"]
SECONDS = 120
MISTAKES = [
    "-i",
    "-i 999",
    "-i GPU-0",
    "-L -i 0",
    "-x",
    "-d MEMORY",
    "-q -d NOTHING",
    "-q -x -d MEMORY",
    "--format=csv",
    "--query-gpu=nothing --format=csv",
    "--query-gpu=bar1.total --format=csv",
    "--query-gpu=index --format=json",
    "--query-compute-apps=nothing --format=csv",
]
ROWS_OF_TABLES = {"": r"\| +(\d+)  \S", "topo -m": r"GPU(\d+)\t"}
"""By arguments, the start of a GPU's row, with its index."""
CHANGING = re.compile(
    r"timestamp|pstate|memory\.(used|free)|(utilization|temperature|clocks|encoder|pcie\.link)\b|clocks_|.*power\.draw"
)
"""Fields whose values can change between two commands."""

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs nvidia-smi")


class Printed(NamedTuple):
    code: int
    lines: list[str]


def run(program: list[str], *arguments: str) -> Printed:
    """Run it with every GPU hidden from CUDA, which must make no difference."""
    env = unwatched() | {MASK: ""}
    done = subprocess.run(
        [*program, *arguments], env=env, stdout=subprocess.PIPE, text=True, errors="replace", timeout=SECONDS
    )
    return Printed(done.returncode, done.stdout.splitlines())


def both(*arguments: str) -> tuple[Printed, Printed]:
    """Return what the machine's program prints, and what ours does."""
    return run(["nvidia-smi"], *arguments), run(STAND_IN, *arguments)


def labels(log: Printed) -> set[str]:
    """Return the rows of -q's output, each as its headings and its own label."""
    found = set()
    headings: dict[int, str] = {}
    for line in log.lines:
        label = line.partition(" : ")[0].strip()
        depth = len(line) - len(line.lstrip())
        headings = {above: heading for above, heading in headings.items() if above < depth}
        if depth:
            headings[depth] = label
            found.add("/".join(headings.values()))
    return {label for label in found if not label.startswith("Processes/")}  # which come and go


@pytest.fixture
def every_card(cards: dict[str, Card]) -> list[Card]:
    """Give all of the machine's GPUs in NVML's order, or skip the test."""
    if len(cards) < pynvml.nvmlDeviceGetCount():
        pytest.skip("NVML cannot describe some GPU")
    return list(cards.values())


@pytest.mark.parametrize(
    "arguments", ["-L", "--query-gpu=index,uuid,pci.bus_id,name --format=csv", "--query-gpu=index --format=csv -i 1,0"]
)
def test_it_lists_the_gpus_as_ours_does(arguments: str, every_card: list[Card]) -> None:
    theirs, ours = both(*arguments.split())
    assert theirs == ours


@pytest.mark.parametrize("arguments", ROWS_OF_TABLES)
def test_a_table_has_a_row_for_each_gpu_in_nvmls_order(arguments: str, every_card: list[Card]) -> None:
    row = ROWS_OF_TABLES[arguments]
    for printed in both(*arguments.split()):
        numbers = [int(match[1]) for line in printed.lines if (match := re.match(row, line))]
        assert numbers == [card.index for card in every_card]


def test_fields(expect_none: Answer) -> None:
    """A value that ours cannot read through NVML is no difference, since it says N/A and does not guess."""
    described = set(re.findall(r'"([\w.]+)"', "\n".join(run(["nvidia-smi"], "--help-query-gpu").lines)))
    described |= {field.replace("_event_", "_throttle_") for field in described}
    fields = [field for field in gpu_fields() if field in described]
    theirs, ours = both("-i", OURS[0], f"--query-gpu={','.join(fields)}", "--format=csv")
    assert theirs.code == 0, theirs.lines
    their_headers, their_values = (line.split(", ") for line in theirs.lines)
    our_headers, our_values = (line.split(", ") for line in ours.lines)
    differences = []
    for position, field in enumerate(fields):
        is_comparable = not CHANGING.match(field) and our_values[position] != "[N/A]"
        has_other_value = is_comparable and their_values[position] != our_values[position]
        if has_other_value or their_headers[position] != our_headers[position]:
            differences.append(field)
    expect_none("smi-fields-that-differ", differences)


def test_sections(expect_none: Answer) -> None:
    """Ours may lack a row, but a program must not come to rely on one that only ours has."""
    sections = sorted({section for row in read_layout() for section in row.sections})
    differences = []
    for choice in [[], *(["-d", section] for section in sections)]:
        theirs, ours = both("-q", "-i", OURS[0], *choice)
        only_ours = sorted({label.partition("/")[0] for label in labels(ours) - labels(theirs)})
        differences += [" ".join([*choice, heading]) for heading in only_ours]
    expect_none("smi-sections-with-rows-that-only-ours-has", differences)


def test_errors(expect_none: Answer) -> None:
    differences = []
    for arguments in MISTAKES:
        theirs, ours = both(*arguments.split())
        if theirs != ours:
            differences.append(f"{arguments} exits {theirs.code}")
    expect_none("smi-errors-that-differ", differences)
