"""What the user said about the inputs."""

import os
from collections.abc import Mapping
from typing import Any, Self

import msgspec

from semspace.storage.errors import InputError, check_choice, listing, suggestion
from semspace.storage.inputs.formats import FORMATS
from semspace.storage.manifest import ColumnRoles


class ReadOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """None leaves a choice to the reader."""

    roles: ColumnRoles
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    header: bool | None = None
    format: str | None = None
    sheet: str | None = None
    labels_from_folders: bool | None = None
    terms: str | list[str] | None = None
    transposed: bool | None = None
    zero_based: bool | None = None

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From the names that users pass."""
        known = [*ColumnRoles.__struct_fields__, *cls.__struct_fields__[1:]]
        for name in options.keys() - known:
            raise InputError(f"There is no option {listing([name])}.{suggestion(name, known)}")
        roles = {name: options.pop(name, None) for name in ColumnRoles.__struct_fields__}
        if not isinstance(roles["text"], str | None):
            names = list(map(str, roles["text"]))
            roles["text"] = names if len(names) > 1 else next(iter(names), None)
        if (terms := options.get("terms")) is not None:
            options["terms"] = _terms(terms)
        if options.get("delimiter") == r"\t":  # as a shell passes it
            options["delimiter"] = "\t"
        return cls(ColumnRoles(**roles), **options)

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252.") from None
        if len(self.delimiter or "") > 1 or (len(self.quote or "") > 1 and self.quote != "none"):
            raise InputError("The delimiter and the quote must be one character each.")
        if self.delimiter in ("\n", "\r", self.quote or '"'):
            raise InputError("The delimiter cannot be a line end or the quote. Name another.")
        if self.format is not None:
            check_choice("format", self.format, FORMATS)


def _terms(terms: Any) -> str | list[str]:
    """A file's name, or the terms in the order of a matrix's columns."""
    if isinstance(terms, str | os.PathLike):
        return os.fspath(terms)
    if isinstance(terms, Mapping):  # as scikit-learn's vocabulary_, or gensim's Dictionary
        for by_column in ({column: term for term, column in terms.items()}, terms):
            if set(by_column) == set(range(len(terms))):
                return [str(by_column[column]) for column in range(len(terms))]
        raise InputError("A dict of terms must number them from 0, without gaps. Pass a list.")
    return list(map(str, terms))
