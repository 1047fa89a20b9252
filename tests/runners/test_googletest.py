"""A real GoogleTest program, test by test."""

import subprocess
from pathlib import Path

import pytest
from junitparser import JUnitXml

from support import exhaustive

pytestmark = pytest.mark.xdist_group("googletest")
SOURCE = Path(__file__).with_name("cases.cpp")


def build(program, *flags):
    subprocess.run(
        ["c++", "-g", SOURCE, *flags, "-lgtest_main", "-lgtest", "-pthread", "-ldl", "-o", program], check=True
    )
    return program


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("googletest") / "cases")


@pytest.fixture
def run(project, program):
    def run_cases(pattern, *options, flags=(), **keywords):
        return project.run_on("pair", *options, "--", program, f"--gtest_filter={pattern}", *flags, **keywords)

    return run_cases


def found(done):
    return {finding["kind"]: finding["tests"] for finding in done.report["findings"]}


def ran(project):
    return (project.folder / "ran").read_text().splitlines()


def test_sound_tests_pass_and_only_those_that_need_a_mask_get_each(project, run):
    done = run("Plain*:Some/*-Some/*/1", flags=["--gtest_output=xml:mine.xml"])
    assert (done.code, done.report["unchecked"]) == (0, []), done.out
    assert ran(project).count("Plain.Passes") == ran(project).count("Sized") == 2
    assert sum("by UUID" in line for line in ran(project)) == len(done.statuses) == 8
    assert "Passes" in [case.name for suite in JUnitXml.fromfile(str(project.folder / "mine.xml")) for case in suite]


@pytest.mark.parametrize(
    "flags", [[], exhaustive(["--gtest_brief=1", "--gtest_fail_fast"]), exhaustive(["--gtest_color=yes"])]
)
def test_each_failure_is_its_own_and_a_skip_is_none(run, flags):
    done = run("Mixed.*:Unready.*", "--follow-ups", "0", flags=flags)
    failing = {finding["tests"][0]: finding for finding in done.report["findings"]}
    tests = {test for finding in done.report["findings"] for test in finding["tests"]}
    assert tests == {"Mixed.Fails", "Mixed.ParsesTheMask", "Unready.One"}, done.out
    assert failing["Mixed.Fails"]["kind"] == "always-fails"
    assert failing["Mixed.ParsesTheMask"]["kind"] != "always-fails"


def test_a_failing_test_hides_no_failing_tear_down(run):
    done = run("Mixed.Fails:Untidy.*", "--strategy", "control", "--follow-ups", "0", env={"LEAK": "1"})
    messages = " ".join(finding["message"] for finding in done.report["findings"])
    assert all(said in messages for said in ("100% & more", "left open", "leaked")), done.out


def test_under_ctest_a_finding_quotes_the_failure_and_the_whole_name(project, program):
    project.write("CTestTestfile.cmake", f'add_test(Adds<std::byte> "{program}" --gtest_filter=Mixed.Fails)')
    done = project.run_on("pair", "--strategy", "control", "--follow-ups", "0", "--", "ctest")
    assert "Adds<std::byte> fails" in done.finding["message"]
    assert "100% & more" in done.finding["message"]


def test_a_crash_costs_the_later_tests_nothing(project, run):
    done = run("Crash.*:Later.*")
    assert found(done) == {
        "always-fails": ["Crash.Always"],
        "nvml-on-hidden-gpu": ["Later.ReadsGpuZero", "Later.ReadsItAgain"],
    }, done.out
    assert done.report["unchecked"] == []
    [finding] = [each for each in done.report["findings"] if each["site"]]
    line = int(finding["site"].rpartition(":")[2])
    assert "nvmlDeviceGetMemoryInfo" in SOURCE.read_text().splitlines()[line - 1]
    assert finding["function"].startswith("read_gpu")

    again = project.shell("sh", "-c", finding["reproduce"].replace("gpu-matrix-report/reproduce", "gpu-matrix-report"))
    assert list(found(again)) == ["nvml-on-hidden-gpu"], again.out


@pytest.mark.exhaustive
def test_a_hang_costs_them_nothing_either(run):
    done = run("Hang.*:Later.*", "--timeout", "3")
    assert ["Later.ReadsGpuZero", "Later.ReadsItAgain"] in found(done).values(), done.out
    assert ["Hang.Always"] in found(done).values()


def test_a_test_that_needs_an_earlier_one_is_no_finding(run):
    done = run("Ordered.*")
    assert (done.code, done.kinds) == (0, []), done.out


@pytest.mark.exhaustive
def test_a_mask_that_is_read_before_main_may_be_any_tests(run):
    done = run("Early.*", env={"READ_EARLY": "1"})
    assert done.finding["tests"] == ["Early.UsesTheMask"]


def test_a_suites_set_up_belongs_to_each_of_its_tests(run):
    assert found(run("Shared.*:Plain.Passes", "--follow-ups", "0")) == {
        "nvml-on-hidden-gpu": ["Shared.One", "Shared.Two"]
    }


def test_a_test_or_a_suite_can_be_named_through_a_shell(project, program):
    names = ["--test", "Some/Sized.Runs", "--test", "PlainDeathTest", "--test", "Plain.Absent"]
    done = project.run_on("pair", "--strategy", "control", *names, "--", "sh", "-c", f"{program} > log; true")
    assert ran(project) == ["Sized", "Sized"]
    assert done.report["problems"] == ["--test Plain.Absent matches no test that was collected"]


def test_exec_runs_one_test_of_a_cell(project, program):
    project.matrix("simulated:pair", s={"command": [str(program)]})
    done = project.call("exec", "--cell", "s.uuid-1", "--test", "Plain.ReadsTheMask")
    assert (done.code, ran(project)) == (0, ["by UUID"]), done.err


@pytest.mark.exhaustive
def test_a_program_that_a_test_starts_is_left_alone(project, program):
    project.write("CTestTestfile.cmake", f'add_test(all "{program}" --gtest_filter=Later.*:Plain.Passes)')
    done = project.run_on("pair", "--follow-ups", "0", "--", "ctest")
    assert found(done) == {"nvml-on-hidden-gpu": ["all"]}
    assert len(ran(project)) == len(done.statuses)


def test_its_own_junit_file_adds_no_second_name(run):
    done = run("Mixed.Fails:Plain.*", "--strategy", "control", flags=["--gtest_output=xml:{junit-file}"])
    assert done.finding["tests"] == ["Mixed.Fails"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("flags", [["-fsanitize=address"], ["-O2", "-fno-plt", "-no-pie", "-static-libstdc++"]])
def test_other_builds_are_followed_too(project, flags):
    program = build(project.folder / "cases", *flags)
    done = project.run_on("pair", "--follow-ups", "0", "--", program, "--gtest_filter=Later.ReadsGpuZero:Plain.*")
    assert found(done) == {"nvml-on-hidden-gpu": ["Later.ReadsGpuZero"]}, done.out
