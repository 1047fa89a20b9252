"""Phrases that every kind of finding uses."""

from collections.abc import Sequence

from gpu_matrix.others.runners import function_of, short_name
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import MASK, ORDER
from gpu_matrix.vocabulary.wording import counted

ORDERS_DIFFER = f"A mask counts GPUs fastest first unless {ORDER}=PCI_BUS_ID, and NVML counts them by bus"


def assignment(name: str, value: str | None) -> str:
    """Returns a variable's state as it reads in a sentence."""
    if value is None:
        return f"{name} unset"
    return f"{name}={value}" if value else f'{name}=""'


def setting(cell: Cell) -> str:
    """Returns a cell as it reads in a sentence."""
    variables = {MASK: cell.mask, **cell.axes}
    text = ", ".join(assignment(name, value) for name, value in variables.items())
    if cell.isolated:
        return f"{text} (isolated)"
    return f"{text} (no decoys)" if cell.bare else text


def subject(tests: Sequence[str], otherwise: str) -> str:
    """Returns who does something. It is always singular, so that the verb after it can be."""
    functions = list(dict.fromkeys(map(function_of, filter(None, tests))))
    if not functions:
        return otherwise
    if len(functions) == 1:
        return short_name(functions[0])
    return f"{short_name(functions[0])} (like {counted(len(functions) - 1, 'other test')})"
