"""Keeps secrets out of all that gpu-matrix writes, without changing a verdict.

In free text a secret becomes stars. Any other text may be compared or run again, so there it becomes a mark that
names a variable, and a word that the project itself spells out is no secret at all. The journal passes every record
through `SECRETS`, and the reports are made from the journal.
"""

import contextlib
import dataclasses
import functools
import itertools
import os
import re
import shlex
import sys
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from gpu_matrix.config.loading import Config
from gpu_matrix.config.matrix import Suite
from gpu_matrix.journal import secret_search
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import Header, Record
from gpu_matrix.journal.secret_search import SHORTEST_SECRET, Found
from gpu_matrix.plan.cell import SuitePolicy

STARS = "***"
_VARIABLE_MARK = re.compile(r"\*\*\*([A-Za-z_]\w*)\*\*\*", re.ASCII)
_FREE_TEXT = {"message", "last_output", "reason", "text"}
_IDS = {"cell", "cells", "id", "parent", "outdated", "config", "plan", "sources"}
_OUR_OWN_TEXT = {*_IDS, "host", "hosts", "mask", "order"}
"""Members that we make up, or that the driver does. A password that is also a GPU's name must not change them."""
_TEST_ID = re.compile(r"(?:fixture:|import:)?(?P<file>[^\[:]*)(?P<names>::[^\[]*)?(?P<parameters>\[.*)?", re.DOTALL)

_Record = TypeVar("_Record", bound=Record)


def _is_number(text: str) -> bool:
    with contextlib.suppress(ValueError):
        float(text)
        return True
    return False


def _quote(text: str) -> str:
    """Quotes a text for a shell. A byte that is not UTF-8, which no report can hold, is written with printf."""

    def as_printf(byte: re.Match[str]) -> str:
        return f"""'"$(printf '\\{os.fsencode(byte[0])[0]:o}')"'"""

    return re.sub("[\udc80-\udcff]", as_printf, shlex.quote(text))


def shell_word(word: str) -> str:
    """Quotes a word for a shell, with each mark turned back into the variable that it stands for."""
    pieces = _VARIABLE_MARK.split(word)
    if len(pieces) == 1:
        return _quote(word)
    quoted = [f'"${piece}"' if position % 2 else _quote(piece) for position, piece in enumerate(pieces) if piece]
    return "".join(piece for piece in quoted if piece != "''")


def _replaced(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    """Replaces spans. Those that overlap are replaced as one."""
    pieces = []
    done = 0
    for start, end, replacement in sorted(replacements, key=lambda each: (each[0], -each[1])):
        if start >= done:
            pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _can_hold_text(annotation: Any) -> bool:
    """Literals and types such as Uuid are not texts of the user's."""
    if annotation is str or dataclasses.is_dataclass(annotation):
        return True
    if typing.get_origin(annotation) is None:
        return isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return any(map(_can_hold_text, typing.get_args(annotation)))


@functools.cache
def _text_members(kind: Any) -> list[str]:
    if issubclass(kind, BaseModel):
        annotations = {name: field.annotation for name, field in kind.model_fields.items()}
    else:
        annotations = typing.get_type_hints(kind) if dataclasses.is_dataclass(kind) else {}
    return [
        name for name, annotation in annotations.items() if name not in _OUR_OWN_TEXT and _can_hold_text(annotation)
    ]


class Secrets:
    """The secrets that have been met, in variables, commands and axes."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}
        """By secret."""
        self._meanings: dict[str, str] = {}
        """By mark."""
        self._urls: set[str] = set()
        """Values that are secret only for the password in them, so that their other parts are not."""
        self._public: set[str] = set()
        self._marked: dict[str, str] = {}
        """The texts that have been marked. A test must keep its id when a later cell brings a new secret."""

    def _add(self, secret: str, name: str) -> str:
        """Returns the secret's mark. Different secrets have different marks."""
        name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        marks = (f"{STARS}{name}{f'_{number}' if number > 1 else ''}{STARS}" for number in itertools.count(1))
        mark = next(mark for mark in marks if self._meanings.get(mark, secret) == secret)
        self._meanings[mark] = secret
        if len(secret) >= SHORTEST_SECRET:
            self._marks.setdefault(secret, mark)
        return mark

    def learn_from_variables(self, env: Mapping[str, str | None]) -> None:
        """Takes the values of variables that are named like secrets, and the passwords in any others."""
        for name, value in env.items():
            if not value or (os.path.isabs(value) and os.path.exists(value)):
                continue
            inside = [value[found.start : found.end] for found in secret_search.in_command([value])]
            if secret_search.is_secret(name, value):
                inside += [*map(str.strip, value.splitlines()), secret_search.as_parameter(value)]
            elif inside and inside != [value]:
                self._urls.add(value)
            if inside and len(value) >= SHORTEST_SECRET:
                self._add(value, name)
                for secret in inside:
                    if secret != value:
                        self._add(secret, f"{name}_PASSWORD")

    def _mark_found(self, text: str, secrets: Iterable[Found]) -> str:
        replacements = []
        for start, end, name in secrets:
            secret = text[start:end]
            replacements.append((start, end, self._marks.get(secret) or self._add(secret, name)))
        return _replaced(text, replacements)

    def learn_from_command(self, words: Sequence[str]) -> None:
        """Takes the secrets among a command's arguments."""
        self._mark_found("\0".join(words), secret_search.in_command(words))

    def mark_in_command(self, words: Sequence[str]) -> tuple[str, ...]:
        """Returns a command with marks, even for a password that is too short to be sought elsewhere."""
        self.learn_from_command(words)
        marked = [self._mark_known(word, Path()) for word in words]  # first, as a variable may hold a whole URL
        return tuple(self._mark_found("\0".join(marked), secret_search.in_command(marked)).split("\0")) if words else ()

    def _mark_in_axis(self, name: str, value: str | None) -> str | None:
        """These marks are in cells' ids, so they are named after the axis, whatever the environment holds."""
        if value is None:
            return None
        found = list(secret_search.by_shape(value, name))
        found = found or list(secret_search.in_command([value]))
        if secret_search.is_secret(name, value) and len(value) >= SHORTEST_SECRET:
            found = [Found(0, len(value), name)]
        if not found and value.isalpha():  # a plain word, which the file spells out
            self._public.add(value)
        marks = [(start, end, self._add(value[start:end], f"{variable}_AXIS")) for start, end, variable in found]
        return self.mark(_replaced(value, marks))

    def _mark_in_suite(self, suite: Suite) -> Suite:
        def marked(axes: Mapping[str, Iterable[str | None]]) -> dict[str, tuple[str | None, ...]]:
            return {name: tuple(self._mark_in_axis(name, value) for value in values) for name, values in axes.items()}

        self.learn_from_variables(suite.env)
        for words in (suite.command, suite.pytest, suite.install):
            self.learn_from_command(words or ())
        if (axes := marked(suite.axes)) == suite.axes:
            return suite
        return suite.model_copy(update={"axes": axes, "exclude": tuple(map(marked, suite.exclude))})

    def mark_in_config(self, config: Config) -> Config:
        """Takes a file's secrets, and returns it with marks in its axes. The launcher gives cells the real values."""
        for name, suite in config.matrix.suites.items():
            self._learn_public(name, suite)
        suites = {name: self._mark_in_suite(suite) for name, suite in config.matrix.suites.items()}
        matrix = config.matrix.model_copy(update={"suites": suites})
        return dataclasses.replace(config, matrix=matrix, suites={name: suites[name] for name in config.suites})

    def _learn_public(self, name: str, suite: Suite | SuitePolicy) -> None:
        """Names are matched against these texts."""
        self._public.update([name, *(entry.test or "" for entry in suite.known), *(same.fact for same in suite.same)])

    def hide(self, text: str) -> str:
        """Returns free text with stars in place of secrets, and of long parts of them."""
        spans = list(secret_search.in_output(text))
        for secret in self._marks:
            if secret not in self._urls:
                for spelling in secret_search.spellings(secret):
                    spans += secret_search.parts_of(spelling, text)
        return _replaced(text, [(start, end, STARS) for start, end in spans])

    def hide_in_log(self, log: bytes) -> bytes:
        """Does as `hide`, and leaves bytes that are not text as they are."""
        return os.fsencode(self.hide(os.fsdecode(log)))

    def _mark_known(self, text: str, folder: Path) -> str:
        """A path is no secret, and of a test's id only the parameters that its file does not spell out can be."""
        secrets = [secret for secret in self._marks if secret in text]
        in_urls = list(secret_search.by_shape(text)) if "://" in text else []
        if not (secrets or in_urls) or os.path.exists(folder / text.removeprefix("import:")):
            return text
        kept = ""
        public = list(self._public)
        test = _TEST_ID.fullmatch(text)
        if test and test["names"]:
            kept = text.removesuffix(test["parameters"] or "")
            with contextlib.suppress(OSError, ValueError):
                public.append((folder / test["file"]).read_text(errors="replace"))
        replacements = []
        for secret in secrets:
            mark = self._marks[secret]
            gives_itself_away = secret.lower() in mark.lower()  # as POSTGRES_PASSWORD=postgres does
            if not gives_itself_away and not any(secret in words for words in public):
                places = re.compile(re.escape(secret)).finditer(text, len(kept))
                replacements += [(*place.span(), mark) for place in places]
        for start, end, name in in_urls:
            if not any(text[start - 1 : end + 1] in words for words in public):
                replacements.append((start, end, self._marks.get(text[start:end]) or self._add(text[start:end], name)))
        return _replaced(text, replacements)

    def mark(self, text: str, folder: Path = Path()) -> str:
        """Returns a text that is compared or run again, with marks. The same text always gives the same."""
        if len(text) < SHORTEST_SECRET:
            return text
        if text not in self._marked:
            marked = text if _is_number(text) else self._mark_known(text, folder)
            self._marked[text] = self._marked[marked] = marked
        return self._marked[text]

    def reveal(self, text: str) -> str:
        """Undoes `mark`."""
        return _VARIABLE_MARK.sub(lambda mark: self._meanings.get(mark[0], mark[0]), text)

    def _hide_in(self, value: Any, member: str, folder: Path) -> Any:
        if isinstance(value, str):
            return self.hide(value) if member in _FREE_TEXT else self.mark(value, folder)
        if isinstance(value, dict):
            return {self.mark(key, folder): self._hide_in(item, member, folder) for key, item in value.items()}
        if isinstance(value, tuple | list | frozenset | set):
            items = [self._hide_in(item, member, folder) for item in value]
            return value if items == list(value) else getattr(value, "_make", type(value))(items)
        changes = {}
        for name in _text_members(value.__class__):
            if (old := getattr(value, name)) and (new := self._hide_in(old, name, folder)) != old:
                changes[name] = new
        if not changes:
            return value
        return (
            value.model_copy(update=changes) if isinstance(value, BaseModel) else dataclasses.replace(value, **changes)
        )

    def hide_in_record(self, record: _Record) -> _Record:
        """Returns a record as the journal may hold it. Every text in it is covered, at any depth."""
        if isinstance(record, Header):
            for policy in record.suites:
                self._public.update(entry.test for entry in policy.accepted if entry.test)
                self._learn_public(policy.name, policy)
        folder = Path(record.folder if isinstance(record, Observation) else "")
        hidden: _Record = self._hide_in(record, "", folder)
        return hidden


SECRETS = Secrets()
"""All that this process has met."""
SECRETS.learn_from_variables(os.environ)
SECRETS.learn_from_command(sys.argv[1:])
