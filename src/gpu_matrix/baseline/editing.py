"""Adds entries to the known file and takes them out. Every other line stays as its author wrote it."""

import bisect
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from gpu_matrix.config import document
from gpu_matrix.config.known_file import LIMITS, Accepted, entries_of
from gpu_matrix.errors import UsageError
from gpu_matrix.journal.folder import write_whole

HEADING = """\
# Findings and unchecked tests that do not fail a run. `gpu-matrix accept` adds entries, and
# `gpu-matrix accept --prune` removes those that were checked again and are gone.
# Your own comments, and any `reason` or `note` that you write, are kept.

"""
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_NO_FOLDING = 1 << 30


@dataclass
class _Block:
    """An entry and its lines."""

    entry: Accepted
    comments_above: list[str]
    lines: list[str]


def _order(entry: Accepted) -> tuple[str, ...]:
    keys = entry.suite, entry.test, entry.file, entry.command, entry.fact, entry.kind, entry.axis
    return tuple(key or "" for key in keys)


def _lines_of(entry: Accepted, indent: str) -> list[str]:
    keys = entry.model_dump(exclude_none=True)
    text = yaml.dump([keys], Dumper=_DUMPER, sort_keys=False, allow_unicode=True, width=_NO_FOLDING)
    return [indent + line for line in text.splitlines()]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


class KnownFile:
    """The file as it is on disk. It need not exist, and one that is malformed raises UsageError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        exists = os.path.lexists(path)
        self._source = document.read(path, LIMITS) if exists else document.parse(str(path), HEADING.encode())
        self.entries = entries_of(self._source)

    def _split(self) -> tuple[list[str], list[_Block], list[str]]:
        """Returns the lines before the entries, the entries, and the lines after them."""
        lines = self._source.text.splitlines()
        root = yaml.compose(self._source.text, Loader=document.LOADER)
        if not self.entries:
            return [line for line in lines if _is_comment(line) or not line.strip()], [], []
        if not isinstance(root, yaml.SequenceNode) or root.flow_style:
            raise self._source.error((), "to have this file edited, write each entry on lines of its own, after `- `")
        blocks: list[_Block] = []
        heading: list[str] = []
        end = 0
        starts = [node.start_mark.line for node in root.value]
        starts = [next(at for at in range(start, -1, -1) if lines[at].lstrip().startswith("-")) for start in starts]
        for entry, start, next_start in zip(self.entries, starts, [*starts[1:], len(lines)], strict=True):
            above = lines[end:start]
            if not blocks:  # only the comments that touch the first entry are about it
                cut = max((at + 1 for at, line in enumerate(above) if not _is_comment(line)), default=len(above))
                heading, above = above[:cut], above[cut:]
            end = next_start
            margin = lines[start].index("-") + 1
            while end > start + 1 and (lines[end - 1][:margin].strip() or not lines[end - 1].strip()):
                end -= 1
            blocks.append(_Block(entry, above, lines[start:end]))
        return heading, blocks, lines[end:]

    def change(self, *, add: Sequence[Accepted] = (), remove: Collection[Accepted] = ()) -> None:
        """Replaces the file in one step."""
        heading, blocks, ending = self._split()
        indent = blocks[0].lines[0].partition("-")[0] if blocks else ""
        for entry in sorted(add, key=_order):
            position = bisect.bisect(blocks, _order(entry), key=lambda block: _order(block.entry))
            blocks.insert(position, _Block(entry, [], _lines_of(entry, indent)))
        lines = heading
        for block in blocks:
            # A comment above an entry may be about those that follow, too.
            lines += block.comments_above if block.entry in remove else [*block.comments_above, *block.lines]
        newline = "\r\n" if "\r\n" in self._source.text else "\n"
        text = "".join(line + newline for line in [*lines, *ending])

        wanted = tuple(block.entry for block in blocks if block.entry not in remove)
        if entries_of(document.parse(str(self.path), text.encode(), LIMITS)) != wanted:
            raise UsageError(f"cannot edit {self.path} as it is laid out. Write each entry in full, after `- `.")
        write_whole(Path(os.path.realpath(self.path)), [text])
