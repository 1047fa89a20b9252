"""The stand-in nvidia-smi, against what the real one printed on an H100."""

import functools
import json
import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from standins import RECORDED_GPU, RECORDING, simulated

# It has a CUDA context, as the recording's process had.
ASK_EACH = """
    import json, subprocess, sys
    kit.compute(0)
    for arguments in {commands!r}:
        done = subprocess.run(["nvidia-smi", *arguments.split()], capture_output=True, text=True)
        print(json.dumps({{"exit": done.returncode, "stdout": done.stdout.splitlines(), "stderr": done.stderr}}))
"""
# NVML has no call for these, or the simulated card has no such reading.
NOT_KNOWN = [
    "GPU Part Number",
    "Sparse Operation Mode",
    "Inactive",
    "33.16 W",
    "gpu_part_number",
    "sparse_op",
    "_inactive",
    "33.22 W",
]
LOADED = simulated(
    {"used": 30000, "busy": 40}, {"name": "NVIDIA A <&> B with a name too long for the table", "memory": 8192}, {}
)


def shape(line):
    """Hides what changes from moment to moment, and keeps the columns where they are."""
    line = re.sub(r"\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}", "TIME", line)
    if line.startswith("|"):
        line = re.sub(r"(?<= C   ).{35}", "PROGRAM", line)
        return re.sub(r" *\d+(?=C|W|MiB|      C )", lambda number: "#" * len(number[0]), line)
    line = re.sub(r"\S*python[\d.]*(?=<|,|$)", "PROGRAM", line.replace(">", "> ")).rstrip()
    line = re.sub(r"\b1\d{12}\b|0x[0-9a-f]{16}|\t0(-\d+)?(?=\t0)", "ID", line)
    if re.search("(?i)process id|<pid>|module.id|, PROGRAM", line):
        return re.sub(r"\d+", "#", line, count=1)
    return re.sub(r"[\d.]+(?= (MiB|C|W|KB/s)\b)", "#", line)


def smi(watcher, *arguments, code=0, host=LOADED):
    return watcher.run("nvidia-smi", *arguments, env=host, code=code)


def test_every_recorded_command_prints_what_the_real_one_did(watcher):
    recorded = RECORDING["nvidia-smi"]
    seen = watcher.python(ASK_EACH.format(commands=list(recorded)), env=simulated(RECORDED_GPU))
    for (command, real), line in zip(recorded.items(), seen.output.splitlines(), strict=True):
        ours = json.loads(line)
        assert ours["stderr"] == ""
        assert ours["exit"] == real["exit"], command
        text = re.sub(r"(?s)<supported_clocks>.*</supported_clocks>", "<supported_clocks/>", "\n".join(ours["stdout"]))
        for our_line, real_line in zip(text.split("\n"), real["stdout"], strict=True):
            if any(part in real_line for part in NOT_KNOWN):
                assert "N/A" in our_line
            else:
                assert shape(our_line) == shape(real_line), command


def test_the_table_shows_each_gpus_load_and_keeps_its_width(watcher):
    table = smi(watcher).output
    assert re.findall(r"(\d+)MiB / +(\d+)MiB \| +(\d+)%", table) == [
        ("30000", "81559", "40"),
        ("0", "8192", "0"),
        ("0", "81559", "0"),
    ]
    assert "No running processes found" in table
    assert {len(line) for line in table.splitlines()[1:] if line} == {91}


def test_a_name_stays_text_in_the_xml(watcher):
    [gpu] = ElementTree.fromstring(smi(watcher, "-q", "-x", "-i1").output).findall("gpu")
    assert gpu.findtext("product_name").startswith("NVIDIA A <&> B")
    assert gpu.findtext("supported_clocks/supported_mem_clock/supported_graphics_clock") == "1980 MHz"


def test_every_field_that_the_help_lists_has_an_answer(watcher):
    fields = re.findall(r'"(.+)"', smi(watcher, "--help-query-gpu").output)
    seen = smi(watcher, "-i", "0", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits")
    answers = dict(zip(fields, seen.output.strip().split(", "), strict=True))
    assert answers["clocks.max.memory"] == "2619"
    assert answers["memory.free"] == "51559"
    assert answers["power.draw"] == "310.00"
    assert answers["clocks_throttle_reasons.active"] == "0x0000000000000000"
    assert answers["fan.speed"] == "[N/A]"
    assert seen.events("unsupported") == []


def test_it_reads_only_the_gpus_and_properties_that_were_asked_for(watcher):
    seen = smi(watcher, "--id=00000000:16:00.0", "--query-gpu=uuid,memory.used,memory.free", "--format=csv,noheader")
    uuid = seen.output.split(",")[0]
    assert [(event["uuid"], event["call"]) for event in seen.events("nvml")] == [(uuid, "nvmlDeviceGetMemoryInfo_v2")]
    assert seen.events("nvml")[0]["program"] == "nvidia-smi"


def test_the_topology_matrix_has_a_row_and_a_column_for_each_gpu(watcher):
    rows = smi(watcher, "topo", "-m").output.splitlines()[1:4]
    assert [row.split("\t")[:4] for row in rows] == [
        ["GPU0", " X ", "NODE", "NODE"],
        ["GPU1", "NODE", " X ", "NODE"],
        ["GPU2", "NODE", "NODE", " X "],
    ]


@pytest.mark.parametrize(
    ("arguments", "missing"),
    [
        ("--query-gpu=index,vgpu.this,vgpu.that", ["--query-gpu=vgpu.this", "--query-gpu=vgpu.that"]),
        ("-lgc 1000", ["-lgc 1000"]),
    ],
)
def test_all_that_it_lacks_is_named_at_once(watcher, arguments, missing):
    seen = smi(watcher, *arguments.split(), code=3)
    assert [event["call"] for event in seen.events("unsupported")] == [f"nvidia-smi {each}" for each in missing]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("-q -d NOTHING", 2),
        ("--query-gpu=index --format=json", 2),
        ("--query-gpu=bar1.total", 2),
        ("-L -i 0", 2),
        ("-lms soon", 2),
        ("-i", 255),
        ("--format=csv", 255),
        ("-f /no/such/folder", 255),
    ],
)
def test_bad_arguments_are_the_callers_own_error(watcher, arguments, code):
    assert smi(watcher, *arguments.split(), code=code).events("unsupported") == []


def test_a_repeated_or_unknown_gpu_among_others_is_passed_over(watcher):
    assert smi(watcher, "-i", "1,1,99", "--query-gpu=index", "--format=noheader").output.split() == ["1"]


def test_a_process_that_computes_and_renders_is_not_counted_twice(watcher):
    source = "import subprocess; kit.compute(0); kit.render(0); subprocess.run('nvidia-smi')"
    assert re.findall(r"C\+G .* (\d+)MiB", watcher.python(source, env=simulated({})).output) == ["518"]


def test_a_loop_prints_its_header_once_and_ends_on_an_interrupt(watcher):
    command = ["nvidia-smi", "-i", "0", "--query-gpu=index", "--format=csv", "-lms", "1"]
    # A shell's background job, as CI may be, starts with SIGINT ignored.
    heed_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, env=watcher.env, stdout=subprocess.PIPE, text=True, preexec_fn=heed_interrupts
    ) as loop:
        lines = [loop.stdout.readline() for _ in range(3)]
        loop.send_signal(signal.SIGINT)
        loop.communicate()
    assert lines == ["index\n", "0\n", "0\n"]
    assert loop.returncode == 0


def test_a_gpu_that_cannot_be_reached_does_not_hide_the_others(watcher):
    seen = smi(
        watcher,
        "--query-gpu=index,pci.bus_id",
        "--format=csv,noheader",
        host=simulated({"trouble": "lost"}, {"trouble": "no-pci"}),
    )
    assert seen.output.splitlines() == ["Unable to determine the device handle for GPU0: GPU is lost", "1, [N/A]"]
