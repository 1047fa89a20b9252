"""An explanation says only what the evidence supports."""

from dataclasses import replace

import pytest

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Ending, Observation, gather
from gpu_matrix.journal.sources import Sources
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.sessions import join_sessions
from gpu_matrix.others.output import cause_in
from models import make_host
from scripted import summary, verdict_of

EIGHT = make_host(8, egl=[6, 7, 4, 5, 2, 3, 0, 1])
UNLIKE = make_host(4, cuda=[2, 3, 0, 1])
UNLIKE = replace(UNLIKE, gpus=tuple(replace(gpu, name=f"Model {gpu.nvml_index // 2}") for gpu in UNLIKE.gpus))


def only_finding(behave, host=EIGHT, **keys):
    [finding] = verdict_of(host, {"it": behave}, **keys).findings
    return finding


def passes_if(condition):
    def behave(turn):
        assert condition(turn.cell)

    return behave


def words(finding):
    return " ".join(finding.explanation)


def test_a_job_that_needs_more_gpus_is_told_how_many():
    finding = only_finding(passes_if(lambda cell: len(cell.gpus) >= 4))
    assert "needs more GPUs than the plan gave it: it passes with 4" in words(finding)
    assert "gpus: [4]" in finding.fix
    assert "Count devices" not in finding.fix


def test_one_that_needs_every_gpu_is_told_to_count_with_cuda():
    def counts_with_nvml(turn):
        turn.note(events.Touch, what="nvml")
        assert turn.count == 8

    assert "Count devices with CUDA" in only_finding(counts_with_nvml).fix


def test_set_against_unset_is_not_spelling():
    assert "whether a mask is set" in words(only_finding(passes_if(lambda cell: cell.mask is None)))


def test_the_fix_for_a_mask_entry_as_ordinal_needs_that_pattern():
    takes_the_entry = only_finding(passes_if(lambda cell: (mask_numbers(cell.mask) or [0])[0] < len(cell.gpus)))
    wants_gpu_5 = only_finding(passes_if(lambda cell: EIGHT.allocation[5] in cell.gpus), strategy="cover")
    assert "entry as an ordinal" in takes_the_entry.fix
    assert wants_gpu_5.axis == "gpu"
    assert wants_gpu_5.fix is None


def test_a_failure_after_reading_hidden_gpus_blames_that():
    def takes_the_freest_row(turn):
        turn.survey()
        assert len(turn.cell.gpus) > 5

    assert "It read hidden GPUs" in words(only_finding(takes_the_freest_row))


def test_a_test_that_is_skipped_somewhere_does_not_always_fail():
    def needs_two(turn):
        if len(turn.cell.gpus) < 2:
            turn.skip()
        raise AssertionError

    finding = only_finding(needs_two)
    assert finding.kind == "mask-dependent"
    assert "is skipped under" in words(finding)


def test_an_order_fault_names_the_variable_and_says_that_it_needs_unlike_cards():
    finding = only_finding(lambda turn: turn.read((mask_numbers(turn.mask) or [None])[0]), UNLIKE)
    assert finding.rule == "mask-number-as-index"
    assert "CUDA_DEVICE_ORDER" in words(finding)
    assert "mixed GPU models" in words(finding)


def test_a_wrong_read_with_the_same_answer_everywhere_is_a_note():
    tests = {"it": lambda turn: turn.read(0, "Name")}
    alike = verdict_of(EIGHT, tests)
    assert alike.findings == []
    assert "read Name of a hidden GPU" in " ".join(alike.notes)
    assert summary(verdict_of(UNLIKE, tests)) == [("nvml-on-hidden-gpu", "fixed-index", "it")]


@pytest.mark.parametrize(("mode", "findings"), [("simulated", 0), ("real", 1)])
def test_only_real_unlike_cards_differ_in_capability(mode, findings):
    verdict = verdict_of(replace(UNLIKE, mode=mode), {"it": lambda turn: turn.read(0, "CudaComputeCapability")})
    assert len(verdict.findings) == findings


def test_a_process_that_rewrites_its_own_mask_is_no_child_and_its_line_is_given():
    def takes_gpu_0(turn):
        turn.mask = "0"
        turn.note(events.MaskWrite, line="choose.py")
        turn.note(events.CudaContext, uuid=EIGHT.allocation[0], ordinal=0)

    finding = only_finding(takes_gpu_0)
    assert "child" not in finding.fix + words(finding)
    assert finding.where == "helper.py:1; the mask was written at choose.py:1"


def test_a_childs_mask_is_traced_to_the_line_that_started_it_and_not_to_another_tests():
    def runs_git(turn):
        turn.mask = None
        turn.note(events.MaskWrite, line="git.py", child=2)

    def runs_a_job_in_a_shell(turn):
        turn.mask = None
        turn.note(events.MaskWrite, line="launch.py", child=3)
        turn.pid = 4
        turn.note(events.CudaContext, uuid=EIGHT.allocation[0], ordinal=0)

    [finding] = verdict_of(EIGHT, {"git": runs_git, "job": runs_a_job_in_a_shell}).findings
    assert finding.where == "helper.py:1; the mask was written at launch.py:1"


def test_a_mask_that_is_set_after_a_context_exists_is_too_late():
    def rotates(turn):
        turn.note(events.CudaStart, result=0)
        turn.compute()
        turn.mask = ",".join(reversed(turn.cell.gpus))
        turn.compute()

    assert only_finding(rotates).kind == "mask-set-too-late"


def test_ranks_are_told_their_own_ordinal():
    def last_rank(turn):
        turn.compute(len(turn.cell.gpus) - 1)
        turn.render(0, line="/env/site-packages/pyglet/gl.py")

    assert "egl_index(ordinal)" in only_finding(last_rank).fix


def test_a_failure_that_follows_an_ordinal_says_so():
    def stored_ordinal(turn):
        assert turn.count > 6
        turn.compute(6)

    def only_works_on_0(turn):
        turn.compute(turn.count - 1)
        assert turn.count == 1

    def only_works_alone(turn):
        turn.compute(0)
        assert turn.count == 1

    def words(behave):
        [finding] = verdict_of(EIGHT, {"it": behave}).findings
        assert (finding.kind, finding.axis) == ("mask-dependent", "count")
        return f"{' '.join(finding.explanation)} {finding.fix}"

    assert "always computes on ordinal 6" in words(stored_ordinal)
    assert "stored or hard-coded ordinal" in words(stored_ordinal)
    assert "any ordinal but 0" in words(only_works_on_0)
    assert "ordinal" not in words(only_works_alone)


def test_a_stray_context_and_crowded_workers_are_notes():
    def watchdog(turn):
        turn.compute(len(turn.cell.gpus) - 1)
        turn.compute(0)

    def workers(turn):
        for turn.pid in (2, 3):
            turn.compute(0)

    def each_gpu_in_turn(turn):
        for ordinal in range(min(2, len(turn.cell.gpus))):
            turn.compute(ordinal)

    def notes(behave):
        return " ".join(verdict_of(EIGHT, {"it": behave}).notes)

    assert "also has a context on ordinal 0" in notes(watchdog)
    assert "is idle" in notes(workers)
    assert "context on ordinal 0" not in notes(each_gpu_in_turn)


def test_where_gives_the_librarys_line_and_version_and_passes_over_bindings(tmp_path):
    installed = tmp_path / "site-packages"
    (installed / "power_meter-3.1.dist-info").mkdir(parents=True)
    (installed / "power_meter-3.1.dist-info" / "RECORD").write_text("meter/gpu.py,,\n")
    frames = ((f"{installed}/meter/vendor/pynvml.py", 9), (f"{installed}/meter/gpu.py", 40), ("/project/job.py", 3))
    evidence = gather([events.PythonStack(frames=frames)])
    source = Sources(Observation("cell", 1, Ending(0), evidence, folder="/project")).of(
        events.NvmlCall(uuid="GPU-0", stack=0)
    )
    assert source.site == "job.py:3"
    assert source.package_site == "meter/gpu.py:40 in power_meter 3.1"


PARENTS_TRACEBACK = """Traceback (most recent call last):
  File "launch.py", line 3, in <module>
    subprocess.run(command, check=True)
subprocess.CalledProcessError: Command '['job']' returned non-zero exit status 1."""


@pytest.mark.parametrize(
    "ending",
    ["", PARENTS_TRACEBACK, "make: *** [Makefile:2: all] Error 1", "nox > Command job failed\nnox > Session t failed."],
)
def test_the_quote_is_the_cause_and_not_a_wrappers_last_line(ending):
    assert cause_in(f"starting\nRuntimeError: no such device\n{ending}") == "RuntimeError: no such device"


def test_one_cause_in_several_sessions_is_one_finding_that_says_which():
    def found(cell):
        return [Finding("mask-dependent", "s", ["t"], [cell], [cell], ["It fails."], axis="form")]

    [finding] = join_sessions({"old": found("a"), "new": [], "older": found("b")})
    assert finding.cells == ["a", "b"]
    assert finding.explanation[-1] == "It shows in old, older, and not in new."


def test_the_contrast_differs_only_in_what_is_blamed():
    finding = only_finding(passes_if(lambda cell: form_of(cell.mask) != "index" or cell.mask[0] == "0"))
    assert finding.axis == "gpu"
    assert "GPU-" not in finding.explanation[1]


@pytest.mark.parametrize(("host", "names_the_order"), [(UNLIKE, True), (EIGHT, False)], ids=["unlike", "alike"])
def test_a_survey_that_fails_is_told_of_cudas_order_where_that_is_not_nvmls(host, names_the_order):
    def monitors_all_or_fails(turn):
        turn.survey()
        assert len(turn.cell.gpus) == len(host.gpus)

    assert ("CUDA_DEVICE_ORDER" in words(only_finding(monitors_all_or_fails, host))) == names_the_order


@pytest.mark.parametrize(("under_uuids", "quotes"), [("no such GPU", 2), ("{mask} is another card", 1)])
def test_another_spellings_message_is_quoted_if_more_than_its_values_differ(under_uuids, quotes):
    def fails_on_one_gpu(turn):
        message = under_uuids if form_of(turn.mask) == "uuid" else "{mask} is another card"
        turn.message = message.format(mask=turn.mask)
        assert len(turn.cell.gpus) > 1

    assert words(only_finding(fails_on_one_gpu)).count(" said: ") == quotes


@pytest.mark.parametrize("host", [make_host(2), EIGHT], ids=["two GPUs", "eight"])
def test_a_failure_in_only_some_isolated_cells_follows_isolation_and_not_the_count(host):
    def takes_the_hosts_number(cell):
        return not cell.isolated or host.allocation.index(cell.gpus[0]) < len(cell.gpus)

    finding = only_finding(passes_if(takes_the_hosts_number), host, options=["isolated"])
    assert finding.axis == "isolation"
    assert "whether the GPUs are renumbered" in words(finding)
    assert "SLURM_JOB_GPUS" in finding.fix
