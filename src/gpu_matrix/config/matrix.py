"""What matrix.yaml can say. The attribute docstrings are the JSON schema's descriptions."""

import functools
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpu_matrix.config import document
from gpu_matrix.config.container import ContainerOrImage
from gpu_matrix.config.fields import (
    Arguments,
    Listed,
    Mask,
    Model,
    Name,
    Seconds,
    Text,
    Variable,
    Words,
    as_list,
    invalid,
)
from gpu_matrix.errors import suggest
from gpu_matrix.paths import PACKAGE
from gpu_matrix.vocabulary.terms import MASK, ORDER, ORDERS, Form, Kind, Rule, Strategy, Tests

FORMAT = 1
HOSTS = ("auto", "real", "hardware", "decoy", "simulated")
MASK_PROPERTIES = ("form", "gpus", "mask")


def check_host(spec: str) -> str:
    """Return a --host value that is well formed, and raise ValueError for any other."""
    mode, colon, profile = spec.partition(":")
    if mode not in HOSTS:
        raise ValueError(f"unknown host {spec!r}. {suggest(mode, HOSTS)}")
    if colon and (not profile or mode not in ("decoy", "simulated")):
        raise ValueError(f"unknown host {spec!r}. A profile follows `decoy:` or `simulated:`")
    return spec


def _size(value: Any) -> Any:
    if value != "all" and not re.fullmatch(r"0*[1-9][0-9]{0,3}", str(value)):
        raise ValueError(f"{value!r} is not a number of GPUs; write 1 or more, or all")
    return value


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        return float(value[:-1]) / 100
    return value


def _version(version: int) -> int:
    if version != FORMAT:
        raise ValueError(f"this release reads version {FORMAT}, not {version}")
    return version


def _split_sessions(value: Any) -> Any:
    """Splits at commas and spaces, but not inside `tests(a=1, b=2)` or `py{310,311}`."""
    if isinstance(value, str):
        return re.findall(r"(?:\(.*?\)(?=$|[,\s])|\{[^{}]*\}|[^,\s])+", value)
    return as_list(value)


Sessions = Annotated[tuple[Name, ...], BeforeValidator(_split_sessions, json_schema_input_type=str | list[str])]
HostSpec = Annotated[str, AfterValidator(check_host)]
Version = Annotated[int, AfterValidator(_version)]
Count = Annotated[int, Field(ge=1)]
Size = Annotated[int | Literal["all"], BeforeValidator(_size)]
Fraction = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_fraction, json_schema_input_type=float | str)]


class Known(Model):
    """An accepted finding, or a test that is accepted as unchecked. Each key that is given must match."""

    reason: Annotated[Text, Field(min_length=1)]
    kind: Literal[Kind, "unchecked"] | None = None
    test: Text | None = None
    """A test's id, a part of it such as its name or file, or a pattern with *."""
    axis: Text | None = None
    rule: Rule | None = None

    @model_validator(mode="after")
    def _narrow(self) -> "Known":
        if not (self.kind or self.test or self.axis or self.rule):
            raise ValueError("say which finding is known: give kind, test, axis or rule")
        return self


class Same(Model):
    """A fact that must not change between cells."""

    fact: Text
    tolerance: Fraction | None = None
    """How far a number may fall below the highest, as 0.2 or 20%."""


def _fact_by_name(value: Any) -> Any:
    return {"fact": value} if isinstance(value, str) else value


SameOrName = Annotated[Same, BeforeValidator(_fact_by_name, json_schema_input_type=str | Same)]


class Suite(Model):
    """A command, or pytest's arguments, and the cells to run it in."""

    shipped: Literal["interop", "canary", "vulkan", "vulkan-canary", "ucx", "mpi", "conformance"] | None = None
    """Start from a suite that comes with gpu-matrix. Other keys replace its own."""
    pytest: Arguments | None = None
    """pytest's arguments."""
    command: Arguments | None = None
    """A program and its arguments. It never runs through a shell."""
    nox: Sessions | None = None
    """The project's own nox sessions. An empty list means its default ones."""
    tox: Sessions | None = None
    """The project's own tox environments. An empty list means its default ones."""
    install: Listed[Text] = ()
    """Requirements for the suite's own cached environment."""
    python: Text | None = None
    """The Python version of the suite's own environment."""
    conda: Listed[Text] = ()
    """conda-forge packages to put on the suite's PATH."""
    default: bool = True
    """Whether the suite runs when no suite is named."""
    gpus: Annotated[Words[Size], Field(min_length=1)] = (1, 2)
    """Visible GPUs per cell, capped by the host."""
    forms: Annotated[Words[Form], Field(min_length=1)] = ("index", "uuid")
    """Mask spellings."""
    strategy: Strategy = "quick"
    tests: Tests | None = None
    """What cells run after the hardest: the tests that need them, or all. By default gpu under quick, else all."""
    follow_ups: Annotated[int, Field(ge=0)] | None = None
    """The most cells that may be added to explain findings."""
    samples: Count = 8
    """How many masks the random strategy draws."""
    seed: Text = "0"
    """The random strategy's seed."""
    options: Words[Literal["empty", "truncated", "both-orders", "isolated"]] = ()
    """Further cells: the empty mask, a mask with -1 in it, each CUDA_DEVICE_ORDER, a container's lists."""
    masks: Annotated[Listed[Mask], Field(min_length=1)] | None = None
    """Exactly these masks, in place of gpus, forms and strategy."""
    env: dict[Variable, Text | None] = Field(default_factory=dict)
    axes: dict[Variable, Annotated[Listed[Text | None], Field(min_length=1)]] = Field(default_factory=dict)
    """Environment variables, crossed with the masks. null unsets."""
    exclude: Listed[dict[str, Listed[Text | None]]] = ()
    """Cells to leave out. A rule names axes, form, gpus or mask, and all of them must match."""
    same: Words[SameOrName] = ()
    needs: Words[Literal["graphics", "cuda", "hardware"]] = ()
    """A cell that made no graphics or CUDA context is not-exercised. With no real GPU, hardware is not-covered."""
    max_cuda_contexts: Count | None = None
    """On how many GPUs one process may have a CUDA context."""
    serial: bool | None = None
    """One cell at a time. By default true, unless `share` or --jobs asks for more or the suite is a shipped one."""
    share: Count | None = None
    """How many cells may use a GPU at once."""
    allow_outside: bool = False
    """Carry on after a context lands on a GPU outside the allocation."""
    expect: Kind | None = None
    """A canary: this finding must appear where the host can expose it."""
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    """Per cell. By default, a cell is stopped when it has finished no test for ten minutes."""
    known: Listed[Known] = ()

    @model_validator(mode="before")
    @classmethod
    def _fill_in_shipped(cls, data: Any) -> Any:
        name = data.get("shipped") if isinstance(data, dict) else None
        if not isinstance(name, str) or name not in _shipped():
            return data
        dropped = ("gpus", "forms", "strategy", "options") if "masks" in data else ()
        base = {key: value for key, value in _shipped()[name].items() if key not in dropped}
        own_env = data.get("env") or {}
        if isinstance(own_env, dict):  # anything else is left for the field to refuse
            data = data | {"env": base.get("env", {}) | own_env}
        return base | data

    @model_validator(mode="after")
    def _check(self) -> "Suite":
        given = [key for key in ("pytest", "command", "nox", "tox") if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError("a suite needs exactly one of the keys `pytest`, `command`, `nox` and `tox`")
        if self.command == ():
            raise invalid("the command is empty", "command")
        self._check_variables()
        names = [*self.every_axis, *MASK_PROPERTIES]
        for position, rule in enumerate(self.exclude):
            if not rule:
                raise invalid("an empty rule would exclude every cell", "exclude", position)
            for key in rule.keys() - set(names):
                raise invalid(f"unknown axis {key!r}. {suggest(key, names)}", "exclude", position, key)
        return self

    def _check_variables(self) -> None:
        env_as_axes: dict[str, tuple[str | None, ...]] = {name: (value,) for name, value in self.env.items()}
        for key, values in {"env": env_as_axes, "axes": self.axes}.items():
            if MASK in values:
                raise invalid(f"gpu-matrix sets {MASK} for each cell; list your own under `masks`", key, MASK)
            for order in set(values.get(ORDER, ())) - {None, *ORDERS}:
                raise invalid(f"the driver refuses the order {order!r}. {suggest(str(order), ORDERS)}", key, ORDER)

    @property
    def runs_pytest(self) -> bool:
        """Whether the suite is pytest's arguments, or a command that plainly is pytest."""
        return self.pytest is not None or "pytest" in (self.command or ())[:3]

    @property
    def every_axis(self) -> dict[str, tuple[str | None, ...]]:
        """The axes, with the one that `both-orders` stands for, and with no value repeated."""
        orders: dict[str, tuple[str | None, ...]] = {}
        if "both-orders" in self.options:
            orders[ORDER] = ORDERS
        return orders | {name: tuple(dict.fromkeys(values)) for name, values in self.axes.items()}


class Runner(Model):
    """A kind of self-hosted GitHub Actions runner."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
    labels: Annotated[Words[Text], Field(min_length=1)]
    """The job's runs-on."""
    host: HostSpec = "hardware"
    shards: Count = 1
    container: ContainerOrImage | None = None
    """The image that the job runs in, or GitHub's container mapping."""

    @model_validator(mode="after")
    def _never_simulated(self) -> "Runner":
        if self.host.startswith(("auto", "simulated")):
            raise invalid("a GPU runner must never fall back to simulation; write hardware, real or decoy", "host")
        return self


class Slurm(Model):
    """What `run --slurm` asks for, for each shard."""

    gpus: Count | None = None
    """By default, the most that a suite's `gpus` gives as a number."""
    shards: Count | None = None
    """How many jobs. By default, one for each suite."""
    time: Annotated[Seconds, Field(gt=0)] = 3600
    sbatch: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$")], Text] = Field(default_factory=dict)
    """More sbatch options, such as partition or account. `true` gives one with no value, and `false` leaves it out."""


class Matrix(Model):
    """The suites, and where they run."""

    version: Version = FORMAT
    host: HostSpec = "auto"
    share: Count = 1
    """How many cells may use a GPU at once, for suites that do not say."""
    suites: dict[Name, Suite]
    runners: Listed[Runner] = ()
    slurm: Slurm = Slurm()

    @model_validator(mode="after")
    def _check(self) -> "Matrix":
        if not self.suites:
            raise invalid("list at least one suite", "suites")
        names = [runner.name for runner in self.runners]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise invalid(f"duplicate runner name {name!r}", "runners", position)
        return self


@functools.cache
def _shipped() -> dict[str, dict[str, Any]]:
    """Read what each `shipped: NAME` stands for."""
    files = PACKAGE.glob("suites/*/suite.yaml")
    return {file.parent.name.replace("_", "-"): document.read(file).data() for file in files}
