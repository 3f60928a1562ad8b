"""The DataFrame that searches return."""

from typing import Any

import pandas as pd

from semspace.pipeline.spaces.cards import card

_SHOWN_HITS, _SHOWN_CHARACTERS = 25, 80


class HitFrame(pd.DataFrame):  # type: ignore[misc]
    """A notebook shows it as a list of hits, whose previews pandas would cut short."""

    @property
    def _constructor(self) -> type[HitFrame]:
        return HitFrame

    def _repr_html_(self) -> Any:
        are_hits = self.columns.is_unique and {"id", "score", "preview"} <= set(self.columns)
        if not (are_hits and len(self) and pd.api.types.is_float_dtype(self["score"])):
            return super()._repr_html_()
        rows = [
            (f"{hit.pop('score'):.3f}", hit.pop("preview"), {k: _brief(v) for k, v in hit.items()})
            for hit in self.head(_SHOWN_HITS).to_dict("records")
        ]
        return card("", "", rows, len(self) - len(rows))


def _brief(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
