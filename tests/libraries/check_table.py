"""Reproduces the table in README.md. It installs a great deal, so only `ci/nox -s libraries` collects it."""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TABLE_ROW = re.compile(r"^\| ([\w-]+) \| (\d[\d.]*) \| [^|]+ \| ([^|]+) \|", re.MULTILINE)
ROWS = TABLE_ROW.findall((HERE / "README.md").read_text())
# What these libraries need for their GPU support, and leave to the user.
ALSO_INSTALL = {
    "cuda-core": ["cuda-bindings"],
    "distributed": ["nvidia-ml-py"],
    "glances": ["nvidia-ml-py"],
    "GPUtil": ["setuptools"],
    "mlflow-skinny": ["nvidia-ml-py", "psutil"],
    "pyJoules": ["nvidia-ml-py"],
}


def program_for(library):
    return HERE / "programs" / f"use_{library.lower().replace('-', '_')}.py"


def test_every_program_has_a_row():
    assert {program_for(library) for library, _, _ in ROWS} == set((HERE / "programs").glob("*.py"))


@pytest.mark.parametrize(("library", "version", "verdict"), ROWS, ids=[library for library, _, _ in ROWS])
def test_the_verdict_is_the_tables(project, library, version, verdict):
    suite = {
        "command": ["python", str(HERE / "offline.py"), str(program_for(library))],
        "install": [f"{library}=={version}", *ALSO_INSTALL.get(library, [])],
    }
    project.matrix("simulated", library=suite)
    done = project.run()
    print(done.out)
    assert set(done.kinds) == set(re.findall(r"`([\w-]+)`", verdict))
    assert done.code == (0 if verdict.startswith("clean") else 1)
