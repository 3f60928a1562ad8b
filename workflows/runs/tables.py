"""Checking a table of a workflow file against the signatures of the functions that get its keys."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from contextlib import contextmanager
from inspect import Parameter
from types import NoneType
from typing import Any, get_args

import msgspec

from semspace.storage.errors import InputError, NotFoundError, ResourceError, listing, suggestion
from semspace.storage.inputs.locations import redacted

Keys = dict[str, Parameter]

_TOML_NAMES = {"object": "table", "null": '"none"', "str": "text"}
_PLAIN_FLAGS = (
    *("by", "delimiter", "encoding", "format", "id", "labels", "language", "max-terms", "ngrams"),
    *("on", "phrases", "quote", "repeated-ids", "shard-size", "sheet", "split", "stem", "terms"),
    *("text", "tokens", "weighting", "where", "window"),
)
_KEY_OF_FLAG = {f"--{flag}": repr(flag.replace("-", "_")) for flag in _PLAIN_FLAGS} | {
    "-k": "'n_components'",
    "--memory": "'memory' in [cluster]",
    "--no-id": "id = false",
    "--skip-bad": "skip_bad = true",
    "--transposed": "transposed = true",
    "--no-transposed": "transposed = false",
    "--zero-based": "zero_based = true",
    "--no-zero-based": "zero_based = false",
}


def keys_of(*functions: Callable[..., Any], without: Container[str] = ()) -> Keys:
    """The named parameters of some functions or classes. The last to have a name decides."""
    return {
        name: parameter
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and name not in without and parameter.kind != Parameter.VAR_KEYWORD
    }


def optional(keys: Keys) -> Keys:
    return {name: parameter.replace(default=None) for name, parameter in keys.items()}


def checked(table: Mapping[str, Any], keys: Keys) -> dict[str, Any]:
    """The table as arguments, if it has the required keys, no others, and values of their types."""
    for key in table:
        if key not in keys:
            hint = suggestion(key.lower(), keys) or f" The keys are {listing(keys, 50)}."
            raise InputError(f"There is no key {listing([key])}.{hint}")
    for name, parameter in keys.items():
        if parameter.default is Parameter.empty and name not in table:
            raise InputError(f"The key {name!r} is missing. Add it.")
    return {key: _typed(key, value, keys[key].annotation) for key, value in table.items()}


def check_name(what: str, name: object, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        hint = suggestion(str(name).lower(), known) or f" Choose from {listing(known)}."
        raise InputError(f"There is no {what} {listing([name])}.{hint if known else ' Add one.'}")


def kind_in(table: Mapping[str, Any], name: str, kinds: Collection[str]) -> str:
    """A table that is named after a kind need not say so again."""
    if "kind" not in table and name not in kinds:
        hint = suggestion(name.lower(), kinds)
        raise InputError(f"The key 'kind' is missing. Set it to one of {listing(kinds)}.{hint}")
    kind: str = table.get("kind", name)
    check_name("kind", kind, kinds)
    return kind


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except (InputError, NotFoundError, ResourceError) as error:
        raise type(error)(f"{redacted(str(place))}: {for_the_file(error)}") from None


def for_the_file(error: Exception) -> str:
    """A message with keys in place of flags, and without the secrets of a URL that it quotes."""
    return redacted(re.sub(r"(?<= )-[a-z-]+", lambda m: _KEY_OF_FLAG.get(m[0], m[0]), str(error)))


def _typed(key: str, value: Any, annotation: Any) -> Any:
    choices = get_args(annotation)
    if annotation is Parameter.empty or isinstance(annotation, str) or os.PathLike[str] in choices:
        return value  # paths are checked where they are resolved
    if value == "none" and NoneType in choices and str not in choices:  # TOML has no null
        return None
    try:
        # Only a check: converting would turn min_df = 1, one document, into 1.0, all of them.
        msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        cause = re.sub(r"object|null|str\b", lambda m: _TOML_NAMES[m[0]], str(error))
        cause = re.sub(r" - at `.*", " in it", cause)
        if cause.startswith("Expected `array`, got `table`"):
            cause += f". Head each table with [[{key}]]"
        raise InputError(f"The key {key!r} has the wrong type. {cause}.") from None
    return value
