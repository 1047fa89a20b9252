"""Chooses and announces the tests of a CTest that the witness has handed over, and then becomes that CTest again."""

from __future__ import annotations

import glob
import json
import os
import signal
import subprocess
import tempfile
from collections import defaultdict
from itertools import zip_longest
from typing import Any, NoReturn

from .events import record_selected, record_session
from .notes import REPORT_PATTERN, note
from .selection import Selection, told_apart
from .variables import CTEST, EVENTS, IN_TEST_RUN

RUNNER = "CTest"
_RUNS_NO_TESTS_ITSELF = ("-N", "--show-only", "--print-labels", "--list-presets", "--build-and-test", "--version", "-h")
_SCRIPT = ("-S", "-SP", "--script", "--script-new-process")
_DASHBOARD_STEP = ("-D", "--dashboard", "-T", "--test-action", "-M", "--test-model")
_OVERRIDES_NUMBERS = ("-U", "--union", "--rerun-failed")
_LOG = ("-O", "--output-log")
_EVERY_NUMBER_AND_NO_FIXTURE = ["-I", "1,,1", "-FA", ".*"]

Test = dict[str, Any]
"""As `--show-only=json-v1` describes it. Only gpu-matrix's own Python runs this module."""


def _has(arguments: list[str], options: tuple[str, ...]) -> bool:
    return any(argument.partition("=")[0] in options for argument in arguments)


def _value_of(arguments: list[str], options: tuple[str, ...]) -> str | None:
    value = None
    for argument, following in zip_longest(arguments, arguments[1:]):
        option, equals, attached = argument.partition("=")
        if option in options:
            value = attached if equals else following
    return value


def _list_tests(path: str, arguments: list[str], env: dict[str, str]) -> list[Test]:
    """Returns the tests that these arguments choose, or none if CTest cannot say."""
    steps = {n + offset for n, argument in enumerate(arguments) if argument in _DASHBOARD_STEP for offset in (0, 1)}
    kept = [argument for n, argument in enumerate(arguments) if n not in steps]
    done = subprocess.run([path, *kept, "--show-only=json-v1"], env=env, capture_output=True, errors="replace")
    listing = done.stdout[max(done.stdout.find("{\n"), 0) :]  # --verbose prints more before it
    try:
        return list(json.JSONDecoder().raw_decode(listing)[0]["tests"])
    except (ValueError, LookupError):
        return []


def _property(test: Test, name: str) -> list[str]:
    return [value for each in test.get("properties", ()) if each["name"] == name for value in each["value"]]


def _chosen(selection: Selection, names: set[str]) -> set[str]:
    """A test such as Suite.Case may be chosen by its suite, unless another test has that name."""
    chosen = set()
    for name in sorted(names):
        suite = name.partition(".")[0]
        other_names = [] if suite in names else [suite]
        if selection.wants(name, *other_names):
            chosen.add(name)
    return chosen


def _with_what_they_need(wanted: set[str], tests: list[Test]) -> set[str]:
    """Adds the tests that they depend on, and those that set up or clean up their fixtures."""
    needs: dict[str, list[str]] = defaultdict(list)
    keepers: dict[str, list[str]] = defaultdict(list)
    for test in tests:
        for fixture in (*_property(test, "FIXTURES_SETUP"), *_property(test, "FIXTURES_CLEANUP")):
            keepers[fixture].append(test["name"])
    for test in tests:
        if not _property(test, "FIXTURES_CLEANUP"):  # which depends on every test of its fixture
            needs[test["name"]] += _property(test, "DEPENDS")
        for role in ("FIXTURES_REQUIRED", "FIXTURES_SETUP", "FIXTURES_CLEANUP"):
            needs[test["name"]] += [keeper for fixture in _property(test, role) for keeper in keepers[fixture]]
    waiting = list(wanted)
    while waiting:
        new = set(needs[waiting.pop()]).intersection(needs) - wanted
        wanted |= new
        waiting += new
    return wanted


def _scratch_file(text: str = "") -> str:
    """The folder of events goes when the cell ends."""
    folder = os.path.dirname(os.environ[EVENTS])
    with tempfile.NamedTemporaryFile("w", prefix="ctest-", dir=folder, delete=False) as file:
        file.write(text)
    return file.name


def _note_reports(arguments: list[str]) -> None:
    folder = os.path.abspath(_value_of(arguments, ("--test-dir",)) or ".")
    patterns = [f"{glob.escape(folder)}/Testing/{name}" for name in ("Temporary/Last*.log", "TAG", "*/*.xml")]
    if junit := _value_of(arguments, ("--output-junit",)):
        patterns.append(glob.escape(os.path.join(folder, junit)))
    if log := _value_of(arguments, _LOG):
        patterns.append(glob.escape(os.path.abspath(log)))
    note(REPORT_PATTERN, *map(os.fsencode, patterns))


def _for_this_cell(path: str, arguments: list[str], env: dict[str, str]) -> list[str]:
    """Announces the cell's tests, and returns the arguments that run them. If it has none, the process ends."""
    record_session(RUNNER, is_the_program=True)
    _note_reports(arguments)
    selection = Selection.of_this_cell()
    tests = _list_tests(path, arguments, env)
    names = [test["name"] for test in tests]
    ids = dict(zip_longest(told_apart(names), names))
    wanted = _with_what_they_need({ids[test] for test in _chosen(selection, set(ids))}, tests)
    if _has(arguments, _OVERRIDES_NUMBERS):
        wanted = set(names)
    selected = [test for test, name in ids.items() if name in wanted]
    record_selected(selected, len(ids) - len(selected), selection.found)
    if names and not wanted:
        raise SystemExit(0)

    dropped = ("--progress", "--stop-on-failure") if selection.goes_on else ("--progress",)
    added = ["--output-on-failure"] if _has(arguments, _LOG) else ["--output-on-failure", "-O", _scratch_file()]
    if wanted != set(names):
        # Numbers count the tests that names and labels have chosen. A pattern could not hold thousands of names.
        numbered = enumerate(_list_tests(path, [*arguments, *_EVERY_NUMBER_AND_NO_FIXTURE], env), 1)
        numbers = [str(number) for number, test in numbered if test["name"] in wanted]
        if numbers:  # or else they are all fixtures, which only the other tests bring in
            added += ["-I", _scratch_file(",".join(["0", "0", "0", *numbers]) + "\n")]
    return [*(argument for argument in arguments if argument not in dropped), *added]


def main(path: str, locale: str, command: list[str]) -> NoReturn:
    """Takes the file of CTest and its command. Python may have changed its LC_CTYPE, `locale`."""
    env = os.environ | {CTEST: str(os.getpid()), "LC_CTYPE": locale}
    if not locale:
        del env["LC_CTYPE"]
    end = command.index("--") if "--" in command else len(command)
    arguments = command[1:end]
    if not _has(arguments, _RUNS_NO_TESTS_ITSELF) and not any(each.startswith("--help") for each in arguments):
        env[IN_TEST_RUN] = env[EVENTS]
        if not _has(arguments, _SCRIPT):
            arguments = _for_this_cell(path, arguments, env)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(path, [command[0], *arguments, *command[end:]], env)
