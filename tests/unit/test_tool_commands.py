"""Which commands are nox or tox, and how their names are read."""

import shlex

import pytest

from gpu_matrix.prepare.front_ends import without_factor
from gpu_matrix.prepare.tools import tool_of
from models import read_config


def tool_in(command):
    return tool_of("s", read_config(f"suites: {{s: {{command: {shlex.split(command)}}}}}"))


@pytest.mark.parametrize(
    ("command", "in_a_cell"),
    [
        ("nox -s a -- -k x", "nox -s a --reuse-venv=always --no-install -- -k x"),
        ("ci/nox -N -s a", "ci/nox -s a --reuse-venv=always --no-install"),
        ("uv run --with nox nox -s a", "uv run --with nox nox -s a --reuse-venv=always --no-install"),
        ("python3 -m tox -r -e a", "python3 -m tox run -e a --skip-pkg-install"),
        ("tox p -p 2 -c ci -m b --develop -- x", "tox run -c ci --develop -m b --skip-pkg-install -- x"),
    ],
)
def test_a_cell_runs_the_tool_without_installing(command, in_a_cell):
    assert shlex.join(tool_in(command).cell_command()) == in_a_cell


@pytest.mark.parametrize(
    "command", ["pytest -k nox", "python -m pytest -m tox", "uv run pytest tests/tox", "nox --list", "tox exec -- x"]
)
def test_other_commands_are_left_as_they_are(command):
    assert tool_in(command) is None


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a b,c", ("a", "b", "c")),
        ("t(x=1, y=(2, 3)), u", ("t(x=1, y=(2, 3))", "u")),
        ("py{310,311}-a, b", ("py{310,311}-a", "b")),
    ],
)
def test_names_in_one_string_are_split_outside_brackets(text, names):
    assert read_config(f'suites: {{s: {{nox: "{text}"}}}}').suites["s"].nox == names


@pytest.mark.parametrize(
    ("name", "rest"),
    [("py311-gpu-matrix", "py311"), ("gpu-matrix-py", "py"), ("a-gpu-matrix-b", "a-b"), ("nogpu-matrix", None)],
)
def test_the_factor_is_found_anywhere_in_a_name(name, rest):
    assert without_factor(name) == rest
