"""YAML as people write it, with a line number for every value.

Every scalar but null stays the text that was typed, so `3.10`, `no` and `010` survive. The models
turn text into numbers where they want numbers.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from gpu_matrix.errors import UsageError

MOST_BYTES = 1 << 20
MOST_DEPTH = 32
MOST_VALUES = 200_000

Location: TypeAlias = tuple[str | int, ...]
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    size: int = 1  # with aliases expanded
    depth: int = 1


@dataclass(frozen=True)
class Document:
    name: str
    root: Node

    def data(self) -> Any:
        return _plain(self.root)

    def error(self, location: Location, message: str) -> UsageError:
        """An error that names the file, and the line and key of as much of `location` as was written."""
        node, keys = self.root, []
        for step in location:
            if isinstance(node.value, dict) and str(step) in node.value:
                node = node.value[str(step)]
                keys.append(str(step))
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
        return _error(self.name, node.line, f"{'.'.join(keys)}: {message}" if keys else message)


def _error(name: str, line: int, message: str) -> UsageError:
    return UsageError(f"{name}:{line}: {message}")


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return [_plain(child) for child in node.value] if isinstance(node.value, list) else node.value


class _Builder:
    """Builds nodes from the parser's events, checking each limit before the next event is read."""

    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self.name, self.events = name, events
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), 1)
                if root and node.value is not None:
                    raise _error(self.name, node.line, "a second YAML document starts here; keep one")
                root = root or node
        return root or Node(None, 1)

    def node(self, event: Any, level: int) -> Node:
        line = event.start_mark.line + 1
        if level > MOST_DEPTH:
            raise _error(self.name, line, f"nesting is past the limit of {MOST_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _error(self.name, line, f"the alias *{event.anchor} has no finished anchor before it")
            return self.anchors[event.anchor]
        if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":seq", ":map")):
            raise _error(
                self.name, line, f"the tag {event.tag} is not supported; put text that starts with ! in quotes"
            )
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise _error(self.name, line, "text cannot hold a NUL character")
            node = Node(None if not event.style and not event.tag and event.value in _NULLS else event.value, line)
        else:
            node = self.collection(isinstance(event, yaml.MappingStartEvent), line, level)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def collection(self, is_mapping: bool, line: int, level: int) -> Node:
        children, size, depth = [], 1, 1
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            children.append(child := self.node(event, level + 1))
            size, depth = size + child.size, max(depth, child.depth + 1)
            if size > MOST_VALUES:
                raise _error(
                    self.name, line, f"with aliases expanded, this is past the limit of {MOST_VALUES:,} values"
                )
            if depth > MOST_DEPTH:
                raise _error(
                    self.name, line, f"with aliases expanded, nesting is past the limit of {MOST_DEPTH} levels"
                )
        return Node(self.mapping(children) if is_mapping else children, line, size, depth)

    def mapping(self, children: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for key, child in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise _error(self.name, key.line, "a key must be text; put it in quotes")
            if key.value in own:
                raise _error(
                    self.name, key.line, f"duplicate key {key.value!r}, first given on line {own[key.value].line}"
                )
            own[key.value] = Node(child.value, key.line, child.size, child.depth)
        if merged := own.pop("<<", None):
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(source.value, dict):
                    raise _error(self.name, merged.line, "<< takes a mapping or a list of mappings")
                own |= {key: child for key, child in source.value.items() if key not in own}
        return own


def _syntax_error(name: str, text: str, error: yaml.YAMLError) -> UsageError:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.encode()[: getattr(error, "position", 0)].count(b"\n") + 1
    lines = text.split("\n")
    if "\t" in "".join(lines[line - 1 : line]):
        return _error(name, line, "a tab is not allowed here; YAML is indented with spaces")
    for number, written in enumerate(lines[:line], 1):
        if written.startswith("```"):
            return _error(name, number, "this is a Markdown code fence; remove it")
        if "\xa0" in written.partition("#")[0]:
            return _error(name, number, "there is a no-break space here, perhaps from a web page; type a plain one")
    problem = getattr(error, "problem", None) or getattr(error, "reason", error)
    if "nesting depth" in str(problem):  # newer libyaml looks ahead, and stops before we do
        return _error(name, line, f"nesting is past the limit of {MOST_DEPTH} levels")
    if (start := getattr(error, "context_mark", None)) and start.line + 1 != line:
        problem = f"{problem} {getattr(error, 'context', '')} that starts on line {start.line + 1}"
    return _error(name, line, f"not valid YAML: {problem}")


def parse(name: str, raw: bytes) -> Document:
    if len(raw) > MOST_BYTES:
        raise UsageError(f"{name} is past the size limit of {MOST_BYTES >> 20} MiB")
    try:
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise _error(name, raw[: error.start].count(b"\n") + 1, "this is not UTF-8; save the file as UTF-8") from None
    try:
        return Document(name, _Builder(name, yaml.parse(text, Loader=_LOADER)).document())
    except yaml.YAMLError as error:
        raise _syntax_error(name, text, error) from None


def read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return parse(str(path), file.read(MOST_BYTES + 1))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
