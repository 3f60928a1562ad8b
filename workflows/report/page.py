"""Putting the report together, and writing it."""

import base64
import gzip
import hashlib
import html
import logging
import re
import time
from importlib import resources
from importlib.metadata import version
from typing import Any

import jinja2
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from semspace.pipeline.execution.resources import format_size
from semspace.storage.exports.pages import page_at
from semspace.storage.exports.parts import Outline
from semspace.storage.store import PathLike
from semspace.workflows.corpus import Corpus
from semspace.workflows.report import atlas, methods, sections, topics
from semspace.workflows.report.history import history
from semspace.workflows.report.options import ReportOptions
from semspace.workflows.views import style
from semspace.workflows.views.documents import DocumentMap

log = logging.getLogger(__name__)


class _Payload:
    """What the page's script gets. As base64 it is small, and cannot end the element around it."""

    def __init__(self, mapped: dict[str, Any] | None) -> None:
        self._figures: list[dict[str, Any]] = []
        self._atlas = mapped

    def add(self, figure: go.Figure) -> dict[str, Any]:
        """The page sets a figure's heading itself, so that it wraps."""
        self._figures.append(content := figure.to_dict())
        heading = content["layout"].pop("title")
        return {
            "number": len(self._figures) - 1,
            "title": html.unescape(heading["text"]),
            "note": html.unescape(heading["subtitle"]["text"].replace("<br>", " ")),
        }

    def encoded(self) -> str:
        text = to_json_plotly({"figures": self._figures, "atlas": self._atlas})
        packed = gzip.compress(text.encode(errors="replace"), compresslevel=6, mtime=0)
        return base64.b64encode(packed).decode()


def write_report(corpus: Corpus, path: PathLike, options: ReportOptions) -> None:
    started = time.perf_counter()
    target = page_at(path)
    options.check_against(corpus)
    page = _render(corpus, options).encode(errors="replace")
    target.write(Outline(), [[page]])
    log.info(
        "Wrote %s (%s) in %.1f s.", path, format_size(len(page)), time.perf_counter() - started
    )


def _render(corpus: Corpus, options: ReportOptions) -> str:
    changes, drawn = history(corpus, options.since), _document_map(corpus, options)
    evaluations = sections.evaluations(corpus, options)
    spaces = [space for space in corpus.spaces.values() if space.entry.n_axes]
    axes = {space.name: space.axes(topics.N_TERMS) for space in spaces}
    scripts = [get_plotlyjs(), (resources.files(__package__) / "page.js").read_text("utf-8")]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as"] = format
    return environment.get_template("page.html").render(
        # The folders above a store are nobody else's business.
        title=options.title or re.split(r"[/\\]", str(corpus.store.root).rstrip("/"))[-1],
        corpus=corpus,
        manifest=corpus.store.manifest,
        semspace=version("semspace"),
        profile=corpus.plot.profile(),
        map=drawn.figure(hover=False) if drawn else None,
        terms_per_document=atlas.TERMS_PER_DOCUMENT,
        browsers=topics.browsers(corpus, axes),
        shares=sections.share_figures(corpus, options.by),
        soms=sections.som_views(corpus, drawn) if drawn else [],
        axes=axes,
        fits={space.name: sections.fit_figure(space, axes[space.name]) for space in spaces},
        evaluations=evaluations,
        changes=changes,
        methods=methods.paragraph(corpus),
        settings={name: methods.settings(space) for name, space in corpus.spaces.items()},
        payload=_Payload(atlas.atlas(drawn) if drawn else None),
        fonts=style.FONTS,
        scripts=scripts,
        hashes=[base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts],
    )


def _document_map(corpus: Corpus, options: ReportOptions) -> DocumentMap | None:
    if not (options.space or any(space.entry.n_axes for space in corpus.spaces.values())):
        return None
    space = corpus.spaces.choose(options.space)
    columns = [name for name in corpus.store.columns if name == "labels"]
    return DocumentMap.of(space.geometry, options.sample, columns, None, options.seed)
