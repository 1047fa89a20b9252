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

MOST_DEPTH = 32

Location: TypeAlias = tuple[str | int, ...]
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Limits:
    """How large a file may be."""

    most_bytes: int = 1 << 20
    most_values: int = 200_000


USUAL_LIMITS = Limits()


@dataclass(frozen=True)
class Node:
    """A value, and the line on which it, or its key, was written."""

    value: "str | list[Node] | dict[str, Node] | None"
    line: int
    size: int = 1  # with aliases expanded
    depth: int = 1


@dataclass(frozen=True)
class Document:
    """A parsed file, which can say on which line a value is wrong."""

    name: str
    root: Node
    text: str

    def data(self) -> Any:
        """Return the whole file as dicts, lists, text and None."""
        return _plain(self.root)

    def error(self, location: Location, message: str) -> UsageError:
        """Make an error that names the file, and the line and key of as much of `location` as was written."""
        node = self.root
        keys = []
        for step in location:
            if isinstance(node.value, dict) and str(step) in node.value:
                node = node.value[str(step)]
                keys.append(str(step))
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
        if keys:
            message = f"{'.'.join(keys)}: {message}"
        return _error(self.name, node.line, message)


def _error(name: str, line: int, message: str) -> UsageError:
    return UsageError(f"{name}:{line}: {message}")


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(child) for child in node.value]
    return node.value


class _Builder:
    """Builds nodes from the parser's events, checking each limit before the next event is read."""

    def __init__(self, name: str, events: Iterator[Any], most_values: int) -> None:
        self.most_values = most_values
        self.name = name
        self.events = events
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
            node = self.scalar(event, line)
        else:
            node = self.collection(isinstance(event, yaml.MappingStartEvent), line, level)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, line: int) -> Node:
        if "\0" in event.value:
            raise _error(self.name, line, "text cannot hold a NUL character")
        is_bare = not event.style and not event.tag
        if is_bare and event.value in _NULLS:
            return Node(None, line)
        return Node(event.value, line)

    def collection(self, is_mapping: bool, line: int, level: int) -> Node:
        children = []
        size = 1
        depth = 1
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            child = self.node(event, level + 1)
            children.append(child)
            size += child.size
            depth = max(depth, child.depth + 1)
            if size > self.most_values:
                raise _error(
                    self.name, line, f"with aliases expanded, this is past the limit of {self.most_values:,} values"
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
            sources = merged.value if isinstance(merged.value, list) else [merged]
            for source in sources:
                if not isinstance(source.value, dict):
                    raise _error(self.name, merged.line, "<< takes a mapping or a list of mappings")
                own |= {key: child for key, child in source.value.items() if key not in own}
        return own


def _line_of(error: yaml.YAMLError, text: str) -> int:
    if mark := getattr(error, "problem_mark", None):
        return int(mark.line) + 1
    position = getattr(error, "position", 0)  # all that an error of the byte reader gives
    return text.encode()[:position].count(b"\n") + 1


def _syntax_error(name: str, text: str, error: yaml.YAMLError) -> UsageError:
    """Word the parser's error, or the usual slip that lies behind it."""
    line = _line_of(error, text)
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
    start = getattr(error, "context_mark", None)
    if start and start.line + 1 != line:
        problem = f"{problem} {getattr(error, 'context', '')} that starts on line {start.line + 1}"
    return _error(name, line, f"not valid YAML: {problem}")


def parse(name: str, raw: bytes, limits: Limits = USUAL_LIMITS) -> Document:
    """Parse a file's bytes. `name` is what errors call it."""
    if len(raw) > limits.most_bytes:
        raise UsageError(f"{name} is past the size limit of {limits.most_bytes >> 20} MiB")
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise _error(name, raw[: error.start].count(b"\n") + 1, "this is not UTF-8; save the file as UTF-8") from None
    try:
        return Document(name, _Builder(name, yaml.parse(text, Loader=LOADER), limits.most_values).document(), text)
    except yaml.YAMLError as error:
        raise _syntax_error(name, text, error) from None


def read(path: Path, limits: Limits = USUAL_LIMITS) -> Document:
    """Parse a file."""
    try:
        with path.open("rb") as file:
            return parse(str(path), file.read(limits.most_bytes + 1), limits)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
