import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "docs/how-to/scanpy.ipynb"


@pytest.mark.skipif(not all(map(find_spec, ("scanpy", "nbclient", "ipykernel"))), reason="needs scanpy and Jupyter")
def test_the_tutorial_finds_its_mixtures_and_shows_them(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("assert len(agreement) == 5 and agreement.min() > 0.8, agreement"))
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    shown = [
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("Estimates by logmix with pbmc" in html for html in shown)
    assert any("vega-lite" in html and "inflamed" in html for html in shown)
