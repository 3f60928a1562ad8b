"""The stages that look after the store: ingest, and gc."""

import time
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from semspace.pipeline.collection import check_retention
from semspace.storage.store import Store, versions_of
from semspace.workflows import ingesting, stores
from semspace.workflows.runs.ledger import Ledger
from semspace.workflows.runs.stage import Facts, Stage
from semspace.workflows.runs.tables import checked, keys_of


class Ingest(Stage):
    def check(self) -> dict[str, Any]:
        options = checked(self.table, keys_of(ingesting.ingest, without={"store", "analyser"}))
        del options["inputs"]
        options |= self.files
        ingesting.ingestion(self.folder, pa.table({}), **options)  # it checks their values
        return {"inputs": self.paths("inputs")} | options

    def due(self, store: Store, ledger: Ledger) -> str | None:
        """The store itself knows the files that it has read, and how."""
        self._ingestion = ingesting.ingestion(str(store.root), **self.settings)
        if store.manifest.version and self._ingestion.has_work():
            return "the inputs changed"
        return super().due(store, ledger) if store.manifest.version else "it is new"

    def run(self, store: Store) -> Facts:
        started = time.perf_counter()
        done = self._ingestion.run()
        ingesting.log_result(done, time.perf_counter() - started)
        changes = done.changes._asdict() | {"skipped_files": done.skipped_files}
        return {"changes": changes, "figures": done.store.manifest.totals}


class Collect(Stage):
    def check(self) -> dict[str, Any]:
        settings = checked(self.table, keys_of(stores.gc, without={"store"}))
        check_retention(settings.get("keep_days", 0), settings.get("keep", 1))
        return settings

    def subject(self, store: Store) -> dict[str, object]:
        return {
            "the versions changed": versions_of(store.root),
            "the versions are a day older": datetime.now(UTC).date(),
        }

    def run(self, store: Store) -> Facts:
        return {"changes": stores.gc(str(store.root), **self.settings)}
