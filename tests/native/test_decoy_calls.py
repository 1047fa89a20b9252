"""Compares the decoys' table of calls with NVIDIA's headers, so that no call which names a device is missed."""

import re

import pytest

from nvidia_headers import cuda_calls
from support import ROOT

TABLE = (ROOT / "native" / "shared" / "decoy" / "calls.h").read_text()

# The kinds of argument that put a parameter of each type in the true device's terms.
KINDS = {
    "int": ["DEVICE"],
    "CUdevice": ["DEVICE"],
    "CUcontext": ["CONTEXT"],
    "CUmemLocation_st": ["LOCATION"],
    "cudaMemLocation": ["LOCATION", "DEVICE_OR_LOCATION"],
    "CUmemLocation_st *": ["LOCATION_POINTER"],
    "cudaMemLocation *": ["LOCATION_POINTER"],
    "CUmemAllocationProp_st *": ["ALLOCATION_PROPERTIES"],
    "CUmemPoolProps_st *": ["POOL_PROPERTIES"],
    "cudaMemPoolProps *": ["POOL_PROPERTIES"],
    "CUmemAccessDesc_st *": ["ACCESS_LIST"],
    "cudaMemAccessDesc *": ["ACCESS_LIST"],
}
HANDLERS_THAT_READ_NOTHING = ["pass_on", "pass_copies"]
# Their type can name a device, but they take only multiprocessors, which do not.
NAME_NO_DEVICE = re.compile(r"cu(da)?DevSmResourceSplit(ByCount)?")


def rows_in(table):
    found = re.findall(r"^(?:CALL|FOR_ALL)\((.*)\)$", table, re.MULTILINE)
    return {name: (handler, kinds) for name, handler, *kinds in (row.split(", ") for row in found)}


def row_for(name, rows):
    name = re.sub(r"_pt(sz|ds)$", "", name)
    return rows.get(name) or rows.get(name.removesuffix("_v2"))


def is_served(parameters, handler, kinds):
    if handler == "leave_untranslated":
        return True
    kind_at = dict(enumerate(kinds))
    for position, parameter in enumerate(parameters):
        kind = kind_at.pop(position, "_")
        if kind != "_":
            if kind not in KINDS.get(parameter, []):
                return False
        elif parameter and (not parameter.endswith("*") or handler in HANDLERS_THAT_READ_NOTHING):
            return False
    return not kind_at


def badly_served(table):
    rows = rows_in(table)
    return [
        name
        for name, parameters in cuda_calls().items()
        if not NAME_NO_DEVICE.fullmatch(name) and not is_served(parameters, *row_for(name, rows) or ("pass_on", []))
    ]


def test_every_parameter_that_names_a_device_is_translated_or_declared_a_limit():
    assert badly_served(TABLE) == []


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("cudaDeviceGetDevResource", ""),
        ("cudaGraphAddMemAllocNode", ""),
        ("cuVDPAUGetDevice", "CALL(cuVDPAUGetDevice, pass_on)"),
        ("cuDeviceGetName", "CALL(cuDeviceGetName, pass_on, _, DEVICE)"),
        ("cuCtxGetId", "CALL(cuCtxGetId, pass_on, DEVICE)"),
    ],
)
def test_a_missing_or_wrong_row_is_seen(name, row):
    assert badly_served(re.sub(rf"CALL\({name},.*", row, TABLE)) == [name]


def test_a_version_whose_row_differs_is_known_to_the_look_up():
    """cuGetProcAddress is asked for a name without its version."""
    rows = rows_in(TABLE)
    witness = "".join(path.read_text() for path in (ROOT / "native" / "witness").rglob("*.c"))
    known = re.findall(r'{"\w+", \d+, "(\w+)"}', witness)
    versions = [name for name in rows if re.fullmatch(r"cu[A-Z]\w+_v\d", name)]
    assert [name for name in versions if rows[name] != rows.get(name[:-3]) and name not in known] == []
