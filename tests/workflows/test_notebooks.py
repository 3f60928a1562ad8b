from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).resolve().parents[2] / "workflows" / "notebooks"
FORGET = "%reset_selective -f ^[^_]"  # worker processes need __spec__


def test_the_notebooks_run_and_draw(tmp_path, monkeypatch):
    """In one kernel, as starting it takes longer than a notebook. They share no variables."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    joined = nbformat.v4.new_notebook()
    for name in ("tour", "papers", "nightly"):
        cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
        code = [cell for cell in cells if cell.cell_type == "code"]
        assert not any(cell.outputs for cell in code), "commit notebooks without their outputs"
        joined.cells += map(nbformat.v4.new_code_cell, [*(c.source for c in code), FORGET])
    NotebookClient(joined, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in joined.cells:
        shown = {kind for output in cell.outputs for kind in output.get("data", ())}
        assert ("application/vnd.plotly.v1+json" in shown) == (".plot." in cell.source)
        assert not any("Warning" in output.get("text", "") for output in cell.outputs)
