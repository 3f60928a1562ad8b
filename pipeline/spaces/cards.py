"""Compact HTML for notebooks. It takes its colours from the page, so dark themes suit it too."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

# The classes stop MathJax from reading the dollars in a document as mathematics.
_CARD = """\
<div class="tex2jax_ignore mathjax_ignore" style="max-width:62em;line-height:1.4">
{% if title %}<div><b><bdi>{{ title }}</bdi></b></div>{% endif %}
{% if subtitle %}<div style="opacity:.7;margin-bottom:.3em">{{ subtitle }}</div>{% endif %}
<table style="border-collapse:collapse;table-layout:auto;margin:0">
{% for key, text, note in rows %}
<tr style="background:none;border-top:1px solid #8884">
<td style="text-align:left;vertical-align:top;white-space:nowrap"><b><bdi>{{ key }}</bdi></b></td>
<td style="text-align:left;overflow-wrap:anywhere"><div dir="auto">{{ text }}</div>
{% if note %}<div style="opacity:.7">
{% for name, value in note.items() %}{{ " · " if not loop.first }}<bdi>{{ name }}: {{ value }}</bdi>
{% endfor %}</div>{% endif %}</td></tr>
{% endfor %}
</table>
{% if n_more > 0 %}<div style="opacity:.7">and {{ "{:,}".format(n_more) }} more</div>{% endif %}
</div>"""

Row = tuple[object, object, Mapping[str, object]]
"""A key, its text, and small print by name."""


def card(title: str, subtitle: str, rows: Sequence[Row], n_more: int = 0) -> str:
    html: str = _template().render(title=title, subtitle=subtitle, rows=rows, n_more=n_more)
    return html


@cache
def _template() -> Any:
    import jinja2

    return jinja2.Template(_CARD, autoescape=True, trim_blocks=True)
