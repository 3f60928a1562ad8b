"""What the user said about the inputs."""

import os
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
            is_file = isinstance(terms, str | os.PathLike)
            options["terms"] = os.fspath(terms) if is_file else list(map(str, terms))
        return cls(ColumnRoles(**roles), **options)

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252.") from None
        if len(self.delimiter or "") > 1 or (len(self.quote or "") > 1 and self.quote != "none"):
            raise InputError("The delimiter and the quote must be one character each.")
        if self.format is not None:
            check_choice("format", self.format, FORMATS)
