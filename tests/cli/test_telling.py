"""What the commands say beside a result."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import decomix
from decomix.cli import main
from decomix.cli.telling import notes_on_estimates
from decomix.estimation.files import write_estimates
from decomix.model.estimates import Withheld


@pytest.fixture(scope="module")
def proteomes():
    return decomix.deconvolve(decomix.simulate_mixtures("tumour", assay="protein", samples=6).table)


def test_a_type_that_is_null_throughout_is_told_of_once(proteomes):
    assert set(proteomes.diagnostics["status"]) == {"partial"}
    (note,) = (note for note in notes_on_estimates(proteomes) if "does not show" in note)
    assert note.code == "types-null" and "NK cell" in note


def test_a_type_that_is_null_in_some_samples_is_named_with_them(proteomes):
    once = Withheld("fibroblast", np.arange(6) == 2, "it is hidden")
    notes = notes_on_estimates(replace(proteomes, withheld=(*proteomes.withheld, once)))
    assert [note for note in notes if "hidden" in note] == [f"fibroblast in {proteomes.samples[2]}: it is hidden."]


def test_a_figure_does_not_repeat_the_warnings_of_its_estimates(proteomes, tmp_path):
    write_estimates(proteomes, tmp_path / "a.tsv", ())
    run = CliRunner().invoke(main, ["plot", str(tmp_path / "a.tsv"), "-o", str(tmp_path / "a.json")])
    assert run.exit_code == 0 and "Warning" not in run.stderr
