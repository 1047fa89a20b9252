"""The harness for a project's own nox sessions."""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.environments import Installer
from gpu_matrix.prepare.front_ends import OWN_NAME
from gpu_matrix.prepare.harnesses.sessions import SessionHarness, ToolCommand

_RUNS_NO_SESSION = {"-h", "--help", "--version", "-l", "--list", "--list-sessions", "--usage", "--install-only"}


def _split(options: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the options about reusing environments, and those that neither do that nor choose sessions."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-s", "-e", "--sessions", "--session", "-t", "--tags", "-k", "--keywords", nargs="*")
    parser.add_argument("--reuse-venv", nargs="?")
    for flag in ("-r", "-R", "-N", "--reuse-existing-virtualenvs", "--no-reuse-existing-virtualenvs"):
        parser.add_argument(flag, dest="reuse", action="append_const", const=flag)
    known, others = parser.parse_known_args(options)
    reuse = known.reuse or []
    if known.reuse_venv:
        reuse.append(f"--reuse-venv={known.reuse_venv}")
    return reuse, others


def _is_ours(session: str) -> bool:
    """Those of `add_sessions` run the matrix themselves."""
    return session in (OWN_NAME, "gpu-nightly") or session.startswith(f"{OWN_NAME}-")


class NoxHarness(SessionHarness):
    """Installs with `nox --install-only`, and runs each cell with `--no-install`."""

    tool = "nox"
    oldest_release = (2024, 3, 2)

    @staticmethod
    def runs_sessions(command: ToolCommand) -> bool:
        return _RUNS_NO_SESSION.isdisjoint(command.options)

    def commands_by_session(self) -> dict[str, tuple[str, ...]]:
        output = self._ask(*self.command.options, "--list", "--json")
        try:
            listed = json.loads(output.strip().rpartition("\n")[2])  # a noxfile may print before it
        except ValueError:
            raise UsageError(f"nox did not list the sessions of the suite {self.name}. It said: {output}") from None
        reuse, others = _split(self.command.options)
        return {
            entry["session"]: self.command.with_options(*reuse, *others, "-s", entry["session"])
            for entry in listed
            if not _is_ours(entry["session"])
        }

    def _install(self, installer: Installer) -> None:
        with tempfile.TemporaryDirectory(prefix="gpu-matrix-") as folder:
            report = Path(folder, "nox.json")
            options = [*self.command.options, "--install-only", f"--report={report}"]
            output = installer.call(*self.command.with_options(*options), env=self.env)
            results = json.loads(report.read_text())["sessions"] if report.exists() else []
        # nox exits with 0 for a session that it skips, as it does when its Python is missing.
        if all(result["result"] == "skipped" for result in results):
            last_words = output.strip().rpartition("\n")[2]
            raise HostError(f"nox skipped it: {last_words}")

    def invocation(self, cell: Cell) -> Invocation:
        options = [option for option in self.command.options if option not in _split(self.command.options)[0]]
        command = self.command.with_options(*options, "--reuse-venv=always", "--no-install")
        return Invocation(command, self.env, self.config.folder)
