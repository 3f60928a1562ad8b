"""The stages that read a store: evaluations, exports and the report."""

import dataclasses
import glob
from abc import abstractmethod
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from semspace.pipeline.ciss.space import CISSSpace
from semspace.pipeline.spaces.kinds import KINDS
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError
from semspace.storage.inputs.files import find_files
from semspace.storage.inputs.locations import is_url
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import Store
from semspace.workflows.corpus import Corpus
from semspace.workflows.runs.stage import Facts, Stage, file_states, stored_subject
from semspace.workflows.runs.tables import Keys, check_name, checked, keys_of, kind_in

# The method that each kind calls, and the kind of space that it asks unless one is named.
_EVALUATIONS: dict[str, tuple[Callable[..., Any], str | None]] = {
    "search": (Corpus.evaluate_search, None),
    "labels": (CISSSpace.evaluate, "ciss"),
    "word_pairs": (Space.evaluate_word_pairs, "wordspace"),
    "document_pairs": (Space.evaluate_document_pairs, "lsa"),
}
_KINDS_OF_EXPORT = {"documents": [], "matrix": [], "labels": ["ciss"], "pyldavis": ["plsa"]}


def _of_every_evaluation(kind: str, space: str | None = None) -> None: ...


class Result(Stage):
    """It sees only the file's spaces: one that was taken out is no longer kept up to date."""

    declared: Collection[str] = ()

    @property
    def kinds(self) -> Collection[str]:
        """Those of the spaces that can give it. None, if it needs no space."""
        return ()

    def subject(self, store: Store) -> dict[str, object]:
        return stored_subject(store.manifest, self.spaces or self.declared)

    def _corpus(self, store: Store) -> Corpus:
        spaces = {name: e for name, e in store.manifest.spaces.items() if name in self.declared}
        return Corpus(Store(store.root, replace(store.manifest, spaces=spaces)))


class Evaluation(Result):
    file_keys = ("queries", "judgements", "path", "terms")

    @property
    def kinds(self) -> Collection[str]:
        return ["ciss"] if self.settings["kind"] == "labels" else KINDS

    def check(self) -> dict[str, Any]:
        kind = kind_in(self.table, self.name.partition(".")[2], _EVALUATIONS)
        reading = keys_of(ColumnRoles, ReadOptions, without={"roles"})
        keys = keys_of(_of_every_evaluation, _EVALUATIONS[kind][0]) | reading
        settings = checked(self.table | {"kind": kind}, keys) | self.files
        self._read = ReadOptions.of(**{key: settings[key] for key in settings if key in reading})
        if "inputs" in settings:
            settings["inputs"] = self.paths("inputs")
            find_files(settings["inputs"], self._read)
        return settings

    def subject(self, store: Store) -> dict[str, object]:
        found = find_files(self.paths("inputs"), self._read) if "inputs" in self.table else []
        paths = [*self.files.values(), *(file.path for files in found for file in files)]
        return super().subject(store) | {"its files changed": file_states(paths)}

    def run(self, store: Store) -> Facts:
        corpus, options = self._corpus(store), dict(self.settings)
        method, usual = _EVALUATIONS[options.pop("kind")]
        if not usual:
            return {"figures": method(corpus, **options).set_index("space").to_dict("index")}
        space = corpus.spaces.choose(options.pop("space", None), usual)
        result = method(space, **options)
        return {"figures": vars(result) if dataclasses.is_dataclass(result) else result}


class _Output(Result):
    """It is made again if a file that it wrote is gone or was changed."""

    @abstractmethod
    def _keys(self) -> Keys: ...

    @abstractmethod
    def _write(self, corpus: Corpus) -> None: ...

    def check(self) -> dict[str, Any]:
        settings = checked(self.table, self._keys())
        if is_url(self.path("path")):
            raise InputError("The path must be on a local or shared disk, not a URL.")
        return settings | self.files | {"path": self.path("path")}

    def subject(self, store: Store) -> dict[str, object]:
        path = Path(self.settings["path"])
        written = [path, *path.parent.glob(f"{glob.escape(path.name)}.*.*")]  # and those beside it
        return super().subject(store) | {
            "its output is gone or was changed": file_states(map(str, written))
        }

    def run(self, store: Store) -> Facts:
        folder = Path(self.settings["path"]).parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {folder}: {error.strerror}. Check the path.") from error
        self._write(self._corpus(store))
        return {"path": self.settings["path"]}


class Export(_Output):
    @property
    def kinds(self) -> Collection[str]:
        with_axes = [kind for kind in KINDS if kind != "bm25"]
        return _KINDS_OF_EXPORT.get(self.settings["what"], with_axes)

    def _keys(self) -> Keys:
        from semspace.storage.exports.target import by_suffix
        from semspace.workflows.exporting import export
        from semspace.workflows.exporting.results import RESULTS, options_of

        keys = keys_of(export, without={"corpus", "space"})
        if not all(isinstance(self.table.get(key), str) for key in ("what", "path")):
            return keys | keys_of(Corpus.export)  # checking then says what is wrong with the two
        check_name("result", self.table["what"], RESULTS)
        read, _ = by_suffix(self.table["path"], RESULTS[self.table["what"]])
        known = keys_of(Corpus.matrix, read)
        return keys | {name: known[name] for name in options_of(read)}

    def _write(self, corpus: Corpus) -> None:
        corpus.export(**self.settings)


class Report(_Output):
    file_keys = ("word_pairs", "queries", "judgements")

    def subject(self, store: Store) -> dict[str, object]:
        """It shows every space, whichever it maps."""
        return super().subject(store) | {
            "a space changed": [store.manifest.spaces.get(name) for name in self.declared],
            "its files changed": file_states(self.files.values()),
        }

    def _keys(self) -> Keys:
        return keys_of(Corpus.report)

    def check(self) -> dict[str, Any]:
        from semspace.storage.exports.pages import PAGES
        from semspace.storage.exports.target import by_suffix

        settings = super().check()
        by_suffix(settings["path"], PAGES)
        return settings

    def _write(self, corpus: Corpus) -> None:
        corpus.report(**self.settings)
