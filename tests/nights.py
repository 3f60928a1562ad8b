"""A folder with a workflow file and its inputs."""

import json

from corpora import themed

HEAD = 'store = "store"\ninputs = "exports"\n'
LSA = "[spaces.lsa]\nn_components = 6\n"


class Project:
    def __init__(self, folder, tables=LSA):
        self.folder, self.file, self.store = folder, folder / "workflow.toml", folder / "store"
        (folder / "exports").mkdir(parents=True)
        self.add(0, n_documents=240)
        self.declare(tables)

    def declare(self, tables, head=HEAD):
        self.file.write_text(head + tables)

    def add(self, night, n_documents=10, new_theme=False):
        documents = themed(n_documents, seed=night)
        documents["id"] += f"-{night}"
        if new_theme:
            documents["text"] = documents["text"].str.replace(r"sky|sea|law|art", "oak", regex=True)
        documents.to_parquet(self.folder / "exports" / f"{night}.parquet")

    def records(self):
        return [json.loads(path.read_text()) for path in sorted(self.store.glob("runs/*.json"))]


def ran(record):
    return [name for name, stage in record["stages"].items() if stage["status"] == "ran"]
