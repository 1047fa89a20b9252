"""How test runners name their tests. To the judge an id is opaque, and it asks here."""

import fnmatch
import functools
import re
import sys

from gpu_matrix.site.selection import RUN_NUMBER

NO_TESTS_CODE = 5
"""The exit code of pytest and unittest when they ran nothing."""
_PHASES = (" (setup)", " (call)", " (teardown)")
_PYTEST_CASE = re.compile(r"(?<=\S)\[.*", re.DOTALL)
"""A name in CTest may have tags after a space, or at its start."""
_GOOGLETEST_CASE = re.compile(r"(\w+/\w+\.\w+)/(?!.*\.py\b).+")
"""As in Sizes/Render.Clears/2."""


@functools.lru_cache  # a test has many events in a row
def without_phase(test: str) -> str:
    """Returns an id without the phase that pytest's own variable adds."""
    if test.endswith(_PHASES):
        test = test.rpartition(" (")[0]
    return sys.intern(test)


@functools.cache
def function_of(test: str) -> str:
    """Returns an id without its parameters."""
    if case := _GOOGLETEST_CASE.fullmatch(test):
        return case[1]
    plain = RUN_NUMBER.sub("", test)
    return _PYTEST_CASE.sub("", plain) + test.removeprefix(plain)


def short_name(test: str) -> str:
    """Returns what a sentence calls a test."""
    file, _, name = test.partition("::")
    is_in_a_type = "<" in file  # as in Image.Clears<std::byte>
    return function_of(name if name and not is_in_a_type else test)


def names_in_junit(test: str) -> set[str]:
    """Returns the names that the test's own runner may give it in a JUnit file."""
    return {test, test.rpartition("::")[2], test.partition(".")[2], test.rpartition(".")[2]}


def _file_of(test: str) -> str:
    return RUN_NUMBER.sub("", test).partition("::")[0]


def import_scope(test: str) -> str:
    """Returns the scope of what happened while a test's file was imported."""
    return sys.intern(f"import:{_file_of(test)}")


def paths_above(test: str) -> list[str]:
    """Returns a test's file, and the folders that hold it."""
    parts = _file_of(test).split("/")
    return ["/".join(parts[:end]) for end in range(len(parts), 0, -1)]


@functools.cache
def matcher(pattern: str) -> re.Pattern[str]:
    """Returns what finds the ids that have this as a whole part, or that match it as a pattern with `*`.

    A name with no "(run 2)" stands for each run of its test.
    """
    whole_parts = rf"(?:^|::|/){re.escape(pattern)}(?:$|::|\[|/|{RUN_NUMBER.pattern})"
    in_a_later_run = f"{pattern} (run [0-9]*)"
    return re.compile(rf"{whole_parts}|^{fnmatch.translate(pattern)}|^{fnmatch.translate(in_a_later_run)}")
