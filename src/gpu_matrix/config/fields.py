"""Field types that accept the usual ways of writing a value, and errors that say where a file is wrong."""

import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from gpu_matrix.config.document import Document, Location
from gpu_matrix.errors import suggest

Scalar = str | int | float | bool
T = TypeVar("T")

_SHELL_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<"}
_TIME_PART = r"(\d+(?:\.\d+)?) *(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|$) *"
_LONGEST_TIME = 40  # characters; this bounds the pattern's backtracking


def invalid(message: str, *location: str | int) -> PydanticCustomError:
    """Make the error of a validator that looks at several keys and blames one."""
    return PydanticCustomError("located", "{message}", {"location": location, "message": message})


class Model(BaseModel):
    """A part of a file. It refuses a key that it does not know, and names the nearest one."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,  # a command builds only the validators that it uses, which shortens its start
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise invalid(f"unknown key {key!r}. {suggest(key, cls.model_fields)}", key)
        return {key: value for key, value in data.items() if value is not None}  # `key:` alone is the default


def as_list(value: Any) -> Any:
    """Take a single value for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [word.strip() for word in value.split(",")]
    return as_list(value)


def _split_words(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    words = shlex.split(value)
    for word in value.split():
        if word in _SHELL_OPERATORS and word in words:  # otherwise it was inside quotes
            raise ValueError(f"commands do not run through a shell, so {word} would not work. Write [sh, -c, '...']")
    return words


def _join_mask(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    return value


def _seconds_in(unit: str) -> float:
    if unit == "ms":
        return 0.001
    return {"m": 60, "h": 3600}.get(unit[:1], 1)


def read_seconds(value: Any) -> Any:
    """Return a time such as 1h30m in seconds. Anything but a text is left for the model to check."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if len(value) > _LONGEST_TIME or not re.fullmatch(f"(?:{_TIME_PART})+", text):
        raise ValueError(f"{value!r} is not a time; write it as 10m, 30s or plain seconds")
    return sum(float(number) * _seconds_in(unit) for number, unit in re.findall(_TIME_PART, text))


def _variable_name(name: str) -> str:
    if not name or "=" in name or not name.isprintable():
        raise ValueError(f"{name!r} cannot be the name of an environment variable")
    return name


def _name(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError(f"{name!r} cannot be a name; use printable characters")
    return name


Text = Annotated[str, BeforeValidator(lambda value: value, json_schema_input_type=Scalar)]
Name = Annotated[str, AfterValidator(_name)]
Variable = Annotated[str, AfterValidator(_variable_name)]
Mask = Annotated[str, BeforeValidator(_join_mask, json_schema_input_type=Scalar | list[Scalar])]
Seconds = Annotated[float, BeforeValidator(read_seconds, json_schema_input_type=str | float)]
Arguments = Annotated[tuple[str, ...], BeforeValidator(_split_words, json_schema_input_type=str | list[Scalar])]
Listed = Annotated[tuple[T, ...], BeforeValidator(as_list)]
"""A list, or its only item."""
Words = Annotated[tuple[T, ...], BeforeValidator(_split_commas)]
"""A list, or its items with commas between."""

_FOUND = {dict: "keys with values", list: "a list", type(None): "nothing"}
_EXPECTED = {
    "dict_type": "keys with values",
    "model_type": "keys with values",
    "tuple_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


def _explain(error: ErrorDetails) -> tuple[Location, str]:
    """Return where one of pydantic's errors is, and what to tell the file's author."""
    location = error["loc"]
    typed = error["input"]
    context = error.get("ctx", {})
    shown = _FOUND.get(type(typed), repr(typed)[:80])
    if error["type"] == "located":
        return location + context["location"], context["message"]
    if error["type"] == "missing":
        return location, f"the key {location[-1]!r} is missing"
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return location, f"{shown} is not allowed. {suggest(str(typed), choices)}"
    if error["type"] == "too_short":
        return location, "the list is empty"
    if error["type"] in _EXPECTED:
        return location, f"expected {_EXPECTED[error['type']]}, found {shown}"
    if error["type"] == "value_error":
        return location, str(context["error"])
    return location, f"{shown} {error['msg'].removeprefix('Input ').removeprefix('String ')}"


def validate(validator: Callable[[Any], T], document: Document) -> T:
    """Give a document's data to one of pydantic's validators. An error names the line."""
    data = document.data()
    if isinstance(data, dict):  # a place for anchors
        data = {key: value for key, value in data.items() if not key.startswith(("x-", "."))}
    try:
        return validator({} if data is None else data)
    except ValidationError as error:
        raise document.error(*_explain(error.errors()[0])) from None
