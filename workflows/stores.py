"""The Python API for opening a store, and for looking after its versions."""

from semspace.pipeline.text.analyser import AnalyserFunction
from semspace.pipeline.text.options import TextOptions
from semspace.storage.store import PathLike, Store
from semspace.workflows.corpus import Corpus


def open(
    store: PathLike, *, version: int | None = None, analyser: AnalyserFunction | None = None
) -> Corpus:
    """Open a store, by default at its latest version.

    Pass `analyser` again if it was made with your own.
    """
    opened = Store.open(store, version)
    TextOptions(function=analyser).check_against(opened.manifest.analyser)
    return Corpus(opened, analyser)
