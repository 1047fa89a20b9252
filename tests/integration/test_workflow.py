"""The GitHub workflow and action. Their `run` steps are run here, as a runner would run them."""

import json
import re
import shutil
import sys

import pytest
import yaml

from gpu_matrix.commands.github_jobs import EVERY_GPU, jobs_of
from gpu_matrix.errors import UsageError
from models import read_config
from support import FAULTS, ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = {path.name: yaml.safe_load(path.read_text())["jobs"] for path in ROOT.glob(".github/workflows/*.yml")}
JOBS = WORKFLOWS["gpu-matrix.yml"]
EVERY_JOB = [job for jobs in WORKFLOWS.values() for job in jobs.values()]
EVERY_STEP = [step for job in [*EVERY_JOB, ACTION["runs"]] for step in job["steps"]]
LEASES = "/tmp/gpu-matrix-leases"


def evaluate(text, **values):
    """Fills in the two kinds of expression that reach our commands: a context's member, and the nightly choice."""

    def value_of(match):
        if nightly := re.fullmatch(r"github.event_name == 'schedule' && '(.*)' \|\| ''", match[1]):
            return nightly[1] if values["event"] == "schedule" else ""
        context, member = match[1].split(".")
        return values[context][member]

    return re.sub(r"\$\{\{ (.*?) \}\}", value_of, text)


class Runner:
    """Runs the action's steps in a project, and keeps their outputs."""

    def __init__(self, project):
        self.project = project
        self.temp = project.folder / "temp"
        self.temp.mkdir()

    def borrow_our_environment(self):
        (self.temp / "gpu-matrix").symlink_to(sys.prefix)

    def step(self, step_id, inputs, inside=None, env=None):
        [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == step_id]
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
        variables = {name: evaluate(value, inputs=inputs) for name, value in step["env"].items()}
        variables |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(self.temp / "output"),
            "RUNNER_TEMP": str(self.temp),
        }
        outer = ["gpu-matrix", "exec", "--host", inside, "--"] if inside else []
        return self.project.shell(*outer, "bash", "-eo", "pipefail", "-c", step["run"], env=variables | (env or {}))

    def job(self, name, inside=None, **values):
        [given] = [step["with"] for step in JOBS[name]["steps"] if step.get("uses") == "./"]
        return self.step("command", {key: evaluate(text, **values) for key, text in given.items()}, inside)

    def outputs(self):
        return dict(line.split("=", 1) for line in (self.temp / "output").read_text().splitlines())


@pytest.fixture
def runner(project):
    return Runner(project)


def test_no_job_of_a_pull_request_asks_for_a_self_hosted_runner():
    for job in EVERY_JOB:
        assert job["runs-on"] == "ubuntu-latest" or job["if"].startswith("github.event_name != 'pull_request' && ")


def test_every_job_has_a_timeout():
    assert [job["name"] for job in EVERY_JOB if "timeout-minutes" not in job] == []


def test_no_command_holds_an_expression():
    assert [step["run"] for step in EVERY_STEP if "${{" in step.get("run", "")] == []


def test_each_action_is_pinned_to_one_commit_everywhere():
    pins = {}
    for step in EVERY_STEP:
        if step.get("uses", "./") != "./":
            repository, commit = re.fullmatch(r"([\w-]+/[\w-]+)[\w/]*@([0-9a-f]{40})", step["uses"]).groups()
            assert pins.setdefault(repository, commit) == commit
    assert pins


def test_the_actions_arguments_are_quoted_as_in_a_shell_and_never_expanded(runner):
    runner.borrow_our_environment()
    arguments = "--host simulated:single -- printf '%s|' 'a b' $HOME `id` *; true\n"
    done = runner.step("command", {"command": "exec", "arguments": arguments})
    assert done.out == "a b|$HOME|`id`|*;|true|"


@pytest.mark.exhaustive
def test_the_action_installs_itself_and_runs_the_tests_in_the_projects_environment(project, runner):
    project.shell(sys.executable, "-m", "venv", "--without-pip", "own")
    project.program("assert sys.prefix.endswith('own')", "simulated:pair", masks=["1"])
    env = {"PATH": f"{project.folder}/own/bin:{project.env['PATH']}"}
    installed = runner.step("install", {}, env=env)
    assert installed.code == 0, installed.err
    assert re.fullmatch("[0-9a-f]{16}", runner.outputs()["key"])
    assert runner.outputs()["environments"].endswith("/environments")
    done = runner.step("command", {}, env=env)
    assert done.statuses == ["passed"], done.out
    assert project.shell(runner.temp / "gpu-matrix/bin/gpu-matrix", "init").code == 0
    assert (project.folder / ".github/actions/gpu-matrix/action.yml").read_text() == (ROOT / "action.yml").read_text()


@pytest.mark.exhaustive
@pytest.mark.parametrize("event", ["push", "schedule"])
def test_the_workflows_jobs_in_sequence(project, runner, event):
    runner.borrow_our_environment()
    runners = [
        {"name": "one", "labels": ["self-hosted", "gpu"], "shards": 2},
        {"name": "two", "labels": "big", "host": "real"},
    ]
    suites = {
        "bad": {"command": ["python", str(FAULTS / "default_device.py")], "gpus": [1]},
        "fine": {"command": ["true"], "default": False},
    }
    project.write("matrix.yaml", json.dumps({"suites": suites, "runners": runners}))
    assert runner.job("simulated", event=event).kinds == ["graphics-on-hidden-gpu"]

    runner.job("plan")
    rows = json.loads(runner.outputs()["matrix"])["include"]
    assert runner.outputs()["jobs"] == "3"
    assert rows[0]["labels"] == ["self-hosted", "gpu"]
    for row in rows:
        machine = {"one": "simulated:single", "two": "simulated:pair"}[row["runner"]]
        done = runner.job("gpu", machine, matrix=row, event=event)
        shutil.move(done.folder, project.folder / "shards" / row["name"])
    if not shutil.which("nvidia-smi"):
        assert runner.job("gpu", matrix=rows[0], event=event).code == 3

    merged = runner.job("merge")
    assert merged.code == 1
    assert [each["runner"] for each in merged.report["findings"]] == ["one", "two"]
    assert any(cell["suite"] == "fine" for cell in merged.report["cells"]) == (event == "schedule")
    assert merged.out.count("::error") == 2
    shutil.rmtree(project.folder / "shards" / "two-1")
    again = runner.job("merge").report
    assert again["problems"] == ["runner two is missing"]
    assert again["findings"][0]["change"] == "unchanged"


def test_a_night_with_no_runner_listed_is_thorough_on_the_simulation_and_fails(project, runner):
    runner.borrow_our_environment()
    project.write("matrix.yaml", "suites: {s: {command: 'true', gpus: [1], forms: [index]}}")
    night = runner.job("simulated", event="schedule")
    assert night.report["runs"][0]["seed"]
    assert len(night.report["cells"]) > 8
    assert (project.folder / "gpu-matrix-history.json").exists()
    runner.job("plan")
    last = JOBS["plan"]["steps"][-1]
    assert f"steps.plan.outputs.jobs == '{runner.outputs()['jobs']}'" in last["if"]
    done = project.shell("bash", "-c", last["run"])
    assert done.code == 1
    assert done.out.startswith("::error title=No GPU ran tonight::")


def test_a_night_on_which_no_runner_took_its_job_fails_and_names_the_runner(project, runner):
    runner.borrow_our_environment()
    project.write("matrix.yaml", "{suites: {s: {command: 'true'}}, runners: [{name: big, labels: gpu}]}")
    assert JOBS["merge"]["if"].startswith("always()")
    done = runner.job("merge")
    assert done.code == 3
    assert "::error title=gpu-matrix could not test::runner big is missing" in done.out


def job_with(container):
    text = json.dumps({"suites": {"s": {"command": "true"}}, "runners": [{"name": "r", "labels": "a", **container}]})
    [job] = jobs_of(read_config(text).matrix.runners[0])
    return json.loads(json.dumps(job))


def test_a_runner_with_no_container_gets_none():
    assert "container" not in job_with({})


def test_an_image_gets_the_gpus_the_graphics_capability_and_the_leases():
    assert job_with({"container": "ubuntu:24.04"})["container"] == {
        "image": "ubuntu:24.04",
        "env": {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility,graphics", "GPU_MATRIX_LEASE_DIR": LEASES},
        "volumes": [f"{LEASES}:{LEASES}"],
        "options": EVERY_GPU,
    }


def test_a_mapping_keeps_what_the_user_chose():
    mapping = {
        "image": "mine",
        "env": {"NVIDIA_DRIVER_CAPABILITIES": "video,compute", "GPU_MATRIX_LEASE_DIR": "/leases", "N": 1},
        "ports": [80],
        "volumes": ["/run/leases:/leases"],
        "options": "--shm-size 1g --gpus device=1",
    }
    env = {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility,graphics,video", "GPU_MATRIX_LEASE_DIR": "/leases", "N": "1"}
    assert job_with({"container": mapping})["container"] == mapping | {"env": env, "ports": ["80"]}


@pytest.mark.parametrize(
    ("container", "message"),
    [
        ("", "is not an image's name"),
        ({"options": "--init"}, "'image' is missing"),
        ({"image": "a", "volume": "b"}, "Perhaps you meant 'volumes'"),
        ({"image": "a", "options": "--label 'b"}, "No closing quotation"),
        ({"image": "a", "env": {"KEY": "${{ secrets.KEY }}"}}, "does not evaluate an expression"),
        ({"image": "a", "credentials": {"password": "b"}}, "docker login"),
    ],
)
def test_a_container_that_cannot_work_is_refused(container, message):
    with pytest.raises(UsageError, match=message):
        job_with({"container": container})


@pytest.mark.parametrize("others", [[], ["fine"]], ids=["alone", "beside another"])
def test_a_suite_that_needs_hardware_is_listed_as_not_covered_on_the_simulation(project, others):
    kernels = {"command": ["false"], "needs": ["cuda", "hardware"], "install": ["./absent"], "expect": "always-fails"}
    fine = {name: {"command": ["true"], "masks": ["1"]} for name in others}
    project.matrix("simulated:pair", kernels=kernels, **fine)
    done = project.run()
    assert done.code == 0, done.out
    assert {cell["status"] for cell in done.report["cells"] if cell["suite"] == "kernels"} == {"not-covered"}
    assert "needs hardware" in done.out
    assert "needs hardware" in (done.folder / "report.md").read_text()


@pytest.mark.exhaustive
def test_preflight_passes_on_a_gpu_and_fails_without_one(project):
    assert project.call("exec", "--host", "simulated:single", "--", ROOT / "ci/preflight").code == 0
    if not shutil.which("nvidia-smi"):
        done = project.shell(ROOT / "ci/preflight")
        assert done.code == 3
        assert "no NVIDIA driver" in done.out
