"""Reads from DWARF's line tables the one thing that addr2line gets wrong.

A table's rows are in its file 1 until it says otherwise. In DWARF 5, addr2line takes that for file 0, the source that
was compiled, and so puts a header's line in that source (measured with binutils 2.40).
"""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from elftools.elf.elffile import ELFFile

_FIRST_VERSION_WITH_FILE_0 = 5
_DEFAULT_FILE = 1


def _path(table: Any, number: int) -> str:
    folders, file = table["include_directory"], table["file_entry"][number]
    return os.path.normpath(os.fsdecode(os.path.join(folders[0], folders[file.dir_index], file.name)))


def _in_default_file(table: Any, addresses: list[int]) -> Iterator[tuple[int, str]]:
    if table["version"] < _FIRST_VERSION_WITH_FILE_0 or _path(table, _DEFAULT_FILE) == _path(table, 0):
        return
    rows = (entry.state for entry in table.get_entries() if entry.state)
    for row, following in itertools.pairwise(rows):
        if row.file == _DEFAULT_FILE and not row.end_sequence:
            for address in addresses:
                if row.address <= address < following.address:
                    yield address, _path(table, _DEFAULT_FILE)


def default_files(binary: str, addresses: Iterable[int]) -> dict[int, str]:
    """Returns the true file of each address that addr2line may misplace, as far as the tables can be read."""
    files: dict[int, str] = {}
    # pyelftools raises errors of many kinds at DWARF that it does not know, and addr2line's answer then stands.
    with contextlib.suppress(Exception), open(binary, "rb") as file:
        dwarf: Any = ELFFile(file).get_dwarf_info(relocate_dwarf_sections=False)
        ranges = dwarf.get_aranges()
        by_unit: dict[int, list[int]] = defaultdict(list)
        for address in addresses if ranges else ():
            if (unit := ranges.cu_offset_at_addr(address)) is not None:
                by_unit[unit].append(address)
        for unit, its_addresses in by_unit.items():
            if table := dwarf.line_program_for_CU(dwarf.get_CU_at(unit)):
                files.update(_in_default_file(table, its_addresses))
    return files
