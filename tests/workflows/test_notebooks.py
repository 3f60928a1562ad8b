from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).resolve().parents[2] / "workflows" / "notebooks"


@pytest.mark.parametrize("name", ["tour", "papers", "nightly"])
def test_a_notebook_runs_and_draws(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "commit notebooks without their outputs"
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in code:
        shown = {kind for output in cell.outputs for kind in output.get("data", ())}
        assert ("application/vnd.plotly.v1+json" in shown) == (".plot." in cell.source)
        assert not any("Warning" in output.get("text", "") for output in cell.outputs)
