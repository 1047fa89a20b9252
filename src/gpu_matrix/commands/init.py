"""`gpu-matrix init` writes the files that a project starts from."""

import json
import os
import re
from importlib import metadata
from pathlib import Path

from gpu_matrix.commands.starter_workflow import (
    TEMPLATES,
    WORKFLOW,
    default_branch,
    github_cannot_reach,
    workflow_files,
)
from gpu_matrix.config.loading import USUAL_FILES
from gpu_matrix.errors import ExitCode, UsageError
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.options import InitOptions
from gpu_matrix.report.terminal import say

NOXFILE = "noxfile.py"
_TOX_FILES = {"tox.ini": r"\[(tox|testenv)", "tox.toml": "", "pyproject.toml": r"\[tool\.tox", "setup.cfg": r"\[tox:"}
"""What each must hold, since other tools keep their settings in most of them too."""
_INSTALL_HINT = '# install: [".[test]"]  # an environment of its own'
_ABOUT_RUNNERS = """\
  The nightly run fails until matrix.yaml lists a GPU runner, or you set the repository variable
  GPU_MATRIX_SIMULATED_ONLY to true.
  A pull request from a fork can edit the workflow, and so reach your self-hosted runners. To keep it off them, choose
  "Require approval for all external contributors" in the repository's Settings > Actions > General."""
_CREDENTIALS = re.compile(r"(?:(?<=http://)|(?<=https://))[^/]+@|(?<=://)[^/:]*:[^/]*@")
"""Over HTTP even a bare user name may be a token. Over ssh it is needed."""
_TEST_SESSION = re.compile(r"(?m)^def (tests?)\(session\b")
_TEST_EXTRA = re.compile(r"(?ms)^\[project\.optional-dependencies\]$(?:(?!^\[).)*?^(tests?|dev) *=")


def _own_source() -> str:
    """Returns the URL that this gpu-matrix came from. On PyPI its bare name could install a stranger's package."""
    origin = json.loads(metadata.distribution("gpu-matrix").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        raise UsageError(
            "cannot tell where this gpu-matrix was installed from. Give --source with its git URL or wheel."
        )
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url


def _requirement(source: str | None, extras: str) -> str:
    url = source or _own_source()
    if os.path.exists(url):
        url = Path(url).resolve().as_uri()
    if not re.fullmatch(r"[a-z+]+://[\w.~:/?#@!&()*+,;=%-]+", url, re.ASCII):
        raise UsageError(
            f"--source takes a URL such as git+https://HOST/OWNER/gpu-matrix, or a wheel's path, not {url!r}"
        )
    public_url = _CREDENTIALS.sub("", url)
    if SECRETS.mark_in_command([public_url]) != (public_url,):
        raise UsageError("--source holds a token, and these files are to be committed. Give the URL without it.")
    if public_url != url:
        say(
            "warning: the password or token in the source's URL is left out, since these files are to be committed. "
            "Give git and pip their credentials in CI's own settings.",
            "yellow",
        )
    return f"gpu-matrix{extras} @ {public_url}"


def _text_of(name: str) -> str:
    return Path(name).read_text(errors="replace") if os.path.isfile(name) else ""


def _pytest_arguments() -> list[str] | None:
    """Returns what pytest needs to find the project's tests, or None if it has none."""
    for folder in ("tests", "test"):
        if os.path.isdir(folder):
            return [folder]
    if any(Path().glob("test_*.py")) or any(Path().glob("*_test.py")):
        return []
    return None


def _install_arguments() -> list[str]:
    """Returns what installs the project and what its tests need."""
    pyproject = _text_of("pyproject.toml")
    arguments = []
    if extra := _TEST_EXTRA.search(pyproject):
        arguments.append(f".[{extra[1]}]")
    elif "[project]" in pyproject or os.path.exists("setup.py"):
        arguments.append(".")
    if os.path.isfile("requirements.txt"):
        arguments.append("-r requirements.txt")
    return arguments


def _tox_settings() -> str | None:
    """Returns the text of the file that configures tox, if the project has one."""
    for name, mark in _TOX_FILES.items():
        if os.path.isfile(name) and re.search(mark, _text_of(name)):
            return _text_of(name)
    return None


def _suite_keys() -> list[str] | None:
    """Returns the lines that run the project's tests the way that it does itself, or None if it has none."""
    if session := _TEST_SESSION.search(_text_of(NOXFILE)):
        return [f"nox: [{session[1]}]"]
    if re.search(r"(?m)^commands *=", _tox_settings() or ""):
        return ["tox: [py]"]
    arguments = _pytest_arguments()
    if arguments is None:
        return None
    install = _install_arguments()
    return [f"pytest: [{', '.join(arguments)}]", f"install: {json.dumps(install)}" if install else _INSTALL_HINT]


def _own_suite() -> str:
    """Returns the YAML of a suite for the project's tests. With no tests, it is an example in a comment."""
    keys = _suite_keys()
    margin = "  "
    if keys is None:
        keys = ["pytest: [tests]", _INSTALL_HINT]
        margin = "  # "
    keys.append("# needs: [graphics]  # so that a run that never rendered cannot pass")
    return "\n".join([f"{margin}tests:", *(f"{margin}  {key}" for key in keys)])


def starter_files(requirement: str, branch: str | None) -> dict[str, str]:
    """Returns the text of each file that `init` writes, by its path."""
    values = {"SUITE": _own_suite(), "REQUIREMENT": requirement}
    templates = {"matrix.yaml": "matrix.yaml", NOXFILE: "noxfile.txt"}
    if _tox_settings() is not None and not os.path.lexists(NOXFILE):
        del templates[NOXFILE]
    files = {
        name: re.sub(r"@([A-Z]+)@", lambda match: values[match[1]], (TEMPLATES / template).read_text())
        for name, template in templates.items()
    }
    return files | workflow_files(requirement, branch)


def _exists(name: str) -> bool:
    spellings = USUAL_FILES if name in USUAL_FILES else [name]
    return any(os.path.lexists(spelling) for spelling in spellings)


def _advise_on_noxfile(requirement: str) -> None:
    # Our template's script header would move the noxfile to an environment without the packages that it imports.
    say(f'For sessions that run matrix.yaml, install "{requirement}" beside nox, and add these lines:')
    say("\n    from gpu_matrix.nox import add_sessions\n\n    add_sessions()\n")


def main(options: InitOptions) -> int:
    """Writes each starter file that the project lacks."""
    requirement = _requirement(options.source, "" if _tox_settings() is None else "[tox]")
    next_step = "gpu-matrix run"
    branch = default_branch()
    for name, content in starter_files(requirement, branch).items():
        if _exists(name):
            say(f"kept {name}, which already exists.")
            if name == NOXFILE and "add_sessions" not in _text_of(NOXFILE):
                _advise_on_noxfile(requirement)
            continue
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "x") as file:
            file.write(content)
        say(f"wrote {name}")
        if name == NOXFILE:
            next_step = "nox -s gpu-matrix"
        if name == WORKFLOW:
            say(f"  It runs on pull requests, nightly, and on pushes to {branch or 'main or master'}.")
            say(_ABOUT_RUNNERS)
    source = requirement.partition(" @ ")[2]
    if github_cannot_reach(source):
        say(
            f"warning: these files install gpu-matrix from {source}, a local source that GitHub cannot reach. "
            "Put a git URL in its place.",
            "yellow",
        )
    say(f"Next: {next_step}")
    return ExitCode.OK
