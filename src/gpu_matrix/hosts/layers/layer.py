"""What every layer can do: be applied to an environment, be recognised in one, and be removed from it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from gpu_matrix.errors import HostError
from gpu_matrix.paths import assign, can_be_searched, put_first, remove_entry
from gpu_matrix.vocabulary.terms import Environment

_Self = TypeVar("_Self", bound="Layer")

KEPT = "GPU_MATRIX_KEPT"
"""What the witness gives back to a child whose environment has lost it. native/witness/inheritance.h has the format."""


@dataclass(frozen=True)
class Layer(ABC):
    """A change to a process's environment, which its children inherit.

    A subclass only says what it changes. Its fields must be plain JSON values: they travel in a receipt,
    a variable that also lists what the layer replaced. That is how a nested gpu-matrix finds the layer,
    takes it off and puts it on again. Layers that set the same variable come off in reverse order.
    """

    @abstractmethod
    def entries(self) -> Sequence[tuple[str, str]]:
        """Return each colon-separated variable, such as PATH, with an entry that goes first in it."""

    @abstractmethod
    def variables(self) -> Mapping[str, str | None]:
        """Return the variables that are set outright. None unsets one."""

    def apply(self, env: Environment) -> None:
        """Put this layer on `env`, in place of any other of its kind."""
        self.remove(env)
        entries = self.entries()
        variables = self.variables()
        for name, entry in entries:
            if not can_be_searched(entry):
                raise HostError(f"{entry} cannot go on {name}. Move it to a path with no colon or semicolon.")
        kept = [f"{name}={entry}" for name, entry in entries]
        kept += [name for name, value in variables.items() if value is not None and not name.startswith("GPU_MATRIX_")]
        receipt = {
            "kept": kept,
            "fields": {field.name: getattr(self, field.name) for field in fields(self)},
            "added": [(name, entry) for name, entry in entries if entry not in env.get(name, "").split(":")],
            "replaced": {name: env.get(name) for name in variables},
        }
        for name, entry in entries:
            put_first(env, name, entry)
        for name, value in variables.items():
            assign(env, name, value)
        env[KEPT] = ":".join(_kept_in(env) + kept)
        env[self._receipt_variable()] = json.dumps(receipt)

    @classmethod
    def found_in(cls: type[_Self], env: Mapping[str, str]) -> _Self | None:
        """Return the layer of this kind that `env` has, if any."""
        receipt = cls._receipt(env)
        if receipt is None:
            return None
        return cls(**receipt["fields"])

    @classmethod
    def remove(cls: type[_Self], env: Environment) -> _Self | None:
        """Take any layer of this kind off `env`, and return it. Entries that others added since then stay."""
        receipt = cls._receipt(env)
        if receipt is None:
            return None
        for name, entry in receipt["added"]:
            remove_entry(env, name, entry)
        for name, value in receipt["replaced"].items():
            assign(env, name, value)
        latest_first = _kept_in(env)[::-1]  # a layer beneath may have the same item
        for item in receipt["kept"]:
            if item in latest_first:
                latest_first.remove(item)
        # It stays even if it is empty, since an environment without it counts as filtered.
        env[KEPT] = ":".join(reversed(latest_first))
        del env[cls._receipt_variable()]
        return cls(**receipt["fields"])

    @classmethod
    def _receipt_variable(cls) -> str:
        return f"GPU_MATRIX_LAYER_{cls.__name__.upper()}"

    @classmethod
    def _receipt(cls, env: Mapping[str, str]) -> Any:
        return json.loads(env.get(cls._receipt_variable()) or "null")


def _kept_in(env: Mapping[str, str]) -> list[str]:
    return [item for item in env.get(KEPT, "").split(":") if item]
