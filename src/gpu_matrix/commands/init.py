"""`gpu-matrix init`."""

import json
import os
import re
from argparse import Namespace
from importlib import metadata
from pathlib import Path

from gpu_matrix.config.loading import USUAL_FILES
from gpu_matrix.errors import ExitCode, UsageError
from gpu_matrix.report.terminal import say

TEMPLATES = Path(__file__).with_name("templates")
WORKFLOW = ".github/workflows/gpu-matrix.yml"


def _own_source() -> str:
    """gpu-matrix is not on PyPI, where its bare name could install a stranger's package."""
    origin = json.loads(metadata.distribution("gpu-matrix").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        raise UsageError(
            "cannot tell where this gpu-matrix was installed from. Give --source with its git URL or wheel."
        )
    url = re.sub(r"^(https?://)[^/@]+@", r"\1", origin["url"])  # a token must not be committed
    vcs = origin.get("vcs_info")
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url


def _requirement(source: str | None) -> str:
    url = Path(source).resolve().as_uri() if source and os.path.exists(source) else source or _own_source()
    if not re.fullmatch(r"[a-z+]+://[\w.~:/?#@!&()*+,;=%-]+", url, re.ASCII):
        raise UsageError(
            f"--source takes a URL such as git+https://HOST/OWNER/gpu-matrix, or a wheel's path, not {url!r}"
        )
    return f"gpu-matrix @ {url}"


def _own_suite() -> str:
    """The project's tests, if it has any."""
    folder = next((name for name in ("tests", "test") if Path(name).is_dir()), None)
    found = folder or any(Path().glob("test_*.py")) or any(Path().glob("*_test.py"))
    pyproject = Path("pyproject.toml").read_text(errors="replace") if Path("pyproject.toml").is_file() else ""
    extra = re.search(r"(?ms)^\[project\.optional-dependencies\]$(?:(?!^\[).)*?^(tests?|dev) *=", pyproject)
    install = [f".[{extra[1]}]" if extra else "."] if "[project]" in pyproject or Path("setup.py").exists() else []
    install += ["-r requirements.txt"] if Path("requirements.txt").is_file() else []
    lines = [
        "tests:",
        f"  pytest: [{folder or ('' if found else 'tests')}]",
        f"  install: {json.dumps(install)}" if install else '  # install: [".[test]"]  # an environment of its own',
        "  # needs: [graphics]  # so that a run that never rendered cannot pass",
    ]
    return "\n".join(f"  {'' if found else '# '}{line}" for line in lines)


def starter_files(requirement: str) -> dict[str, str]:
    values = {"SUITE": _own_suite(), "REQUIREMENT": requirement}
    names = {"matrix.yaml": "matrix.yaml", "noxfile.py": "noxfile.txt", WORKFLOW: "workflow.yml"}
    return {
        name: re.sub(r"@([A-Z]+)@", lambda match: values[match[1]], (TEMPLATES / template).read_text())
        for name, template in names.items()
    }


def main(options: Namespace) -> int:
    requirement = _requirement(options.source)
    for name, content in starter_files(requirement).items():
        if os.path.lexists(name) or (name in USUAL_FILES and any(map(os.path.lexists, USUAL_FILES))):
            advice = f" To add the sessions, put this in it:\n\n{content}" if name == "noxfile.py" else ""
            say(f"kept {name}, which already exists.{advice}")
            continue
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "x") as file:
            file.write(content)
        say(f"wrote {name}")
    if " @ file:" in requirement:
        say(f"These install {requirement}, which only this machine has. For CI, put a git URL in its place.", "yellow")
    say("Next: nox -s gpu-matrix, or tox -e gpu-matrix")
    return ExitCode.OK
