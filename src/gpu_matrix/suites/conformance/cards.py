"""The GPUs as NVML describes them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

H100 = json.loads(Path(__file__).with_name("h100.json").read_text())
"""The answers of the card that the simulation imitates."""


@dataclass(frozen=True)
class Card:
    """One GPU."""

    index: int
    name: str
    bus_id: str
    is_in_mig_mode: bool


def _bus_id(handle: Any) -> str:
    try:
        return str(pynvml.nvmlDeviceGetPciInfo(handle).busId)
    except pynvml.NVMLError:
        return "00000000:00:00.0"


def _is_in_mig_mode(handle: Any) -> bool:
    try:
        current, _pending = pynvml.nvmlDeviceGetMigMode(handle)
    except pynvml.NVMLError_NotSupported:
        return False
    return bool(current)


def read_cards() -> dict[str, Card]:
    """Return each GPU by its UUID, in NVML's order. One that is denied or lost is left out."""
    cards = {}
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            cards[pynvml.nvmlDeviceGetUUID(handle)] = Card(
                index, pynvml.nvmlDeviceGetName(handle), _bus_id(handle), _is_in_mig_mode(handle)
            )
        except pynvml.NVMLError:
            continue
    return cards
