"""From HTML to the text that a reader of the page sees."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.tables import TEXT

_UNSEEN = ["script", "style", "template", "noscript"]
_WITHIN_WORDS = "a abbr b big code del em font i ins mark s small span strong sub sup tt u wbr"
_BREAKS = re.compile(r"\s*\n\s*")


def without_html(texts: pa.Array) -> pa.Array:
    has_markup = pc.match_substring_regex(texts, "[<&]").fill_null(False)
    plain = [_visible_text(page) for page in texts.filter(has_markup).to_pylist()]
    return pc.replace_with_mask(texts, has_markup, pa.array(plain, TEXT))


def _visible_text(page: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(page)
    tree.strip_tags(_UNSEEN, recursive=True)
    tree.unwrap_tags(_WITHIN_WORDS.split(), delete_empty=True)
    tree.merge_text_nodes()
    text = tree.root.text(separator="\n") if tree.root else ""
    return _BREAKS.sub(lambda gap: "\n" * min(gap[0].count("\n"), 2), text).strip()
