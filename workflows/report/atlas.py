"""The report's map: its documents, their words, and labels for each degree of zoom."""

import itertools
from typing import Any

import numpy as np

from semspace.pipeline.neighbours import top
from semspace.workflows.views.documents import PIXELS, DocumentMap, excerpt

TERMS_PER_DOCUMENT = 100

_REGIONS_BY_ZOOM = {0.4: 28, 0.7: 28, 1: 28, 2: 110, 4: 400}


def atlas(drawn: DocumentMap) -> dict[str, Any]:
    documents, rows = drawn.sample.documents, drawn.sample.rows
    strongest = [
        rows.indices[start:stop][top(rows.data[start:stop], TERMS_PER_DOCUMENT)]
        for start, stop in itertools.pairwise(rows.indptr.tolist())
    ]
    used = np.unique(np.concatenate(strongest))
    labels = documents["labels"].to_pylist() if "labels" in documents.column_names else []
    return {
        "ids": documents["id"].to_pylist(),
        "previews": list(map(excerpt, documents["preview"].to_pylist())),
        "labels": [", ".join(own or ()) for own in labels],
        "terms": drawn.geometry.vocabulary.shown(used),
        # The gaps between a document's terms compress better than their numbers would.
        "gaps": [np.diff(used.searchsorted(np.sort(own)), prepend=0).tolist() for own in strongest],
        "width": int(PIXELS[0]),
        "tags": [{"zoom": z, "tags": drawn.tags(n, z)[1]} for z, n in _REGIONS_BY_ZOOM.items()],
    }
