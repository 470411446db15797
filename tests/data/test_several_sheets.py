"""Several sample sheets are joined by the ids that they share, in any order."""

import json
from itertools import permutations

import polars as pl
import pytest
from click.testing import CliRunner

import decomix
from decomix.app.commands import Choices
from decomix.cli import main
from decomix.errors import InputError
from decomix.writing import write_table

SAMPLES = "#Patient\tSample\tType\n#STRING\tSTRING\tSTRING\nPATIENT_ID\tSAMPLE_ID\tSAMPLE_TYPE\n" + "".join(
    f"{patient}\t{sample}\t{kind}\n"
    for patient, sample, kind in (("Pb", "X1", "Primary"), ("Pa", "X2", "Primary"), ("Pb", "X3", "Metastasis"))
)
PATIENTS = "#Patient\tMonths\n#STRING\tNUMBER\nPATIENT_ID\tOS_MONTHS\nPa\t10\nPb\t20\nPc\t30\n"


def annotations(names, sheets, **options):
    table = pl.DataFrame({"gene": ["A", "B"]} | {name: [1.0, 2.0] for name in names})
    loaded = decomix.load_table(table, scale="linear", exact_genes=True, sample_sheet=sheets, **options)
    return loaded.sample_sheet, loaded.notes


@pytest.fixture
def study(tmp_path):
    files = tmp_path / "data_clinical_sample.txt", tmp_path / "data_clinical_patient.txt"
    for file, text in zip(files, (SAMPLES, PATIENTS), strict=True):
        file.write_text(text)
    return files


def test_a_cbioportal_study_is_joined_through_its_patients(study):
    for sheets in permutations(study):
        found, notes = annotations(["X1", "X2", "X3"], sheets)
        assert found["OS_MONTHS"].to_list() == ["20", "10", "20"]
        assert found["SAMPLE_TYPE"].to_list() == ["Primary", "Primary", "Metastasis"]
        assert not [note for note in notes if note.level == "warning"]


def test_a_sheet_of_channels_leads_to_both(study):
    layout = pl.DataFrame({"column": ["c1", "c2", "c3"], "Specimen ID": ["X3", "X2", None]})
    for sheets in permutations([layout, *study]):
        assert annotations(["c1", "c2", "c3"], sheets)[0]["OS_MONTHS"].to_list() == ["20", "10", None]


def test_numbered_patients_are_not_taken_for_numbered_samples():
    samples = pl.DataFrame({"sample": ["2", "1", "3"], "patient": ["1", "3", "2"]})
    patients = pl.DataFrame({"Patient ID": ["1", "2", "3"], "age": ["41", "42", "43"]})
    for sheets in permutations([samples, patients]):
        assert annotations(["1", "2", "3"], sheets)[0]["age"].to_list() == ["43", "41", "42"]


def test_numbered_batches_are_not_taken_for_numbered_patients():
    samples = pl.DataFrame({"sample": ["a", "b", "c"], "batch_id": [1, 1, 2], "patient_id": [2, 3, 9]})
    patients = pl.DataFrame({"id": [1, 2, 3], "age": ["41", "42", "43"]})
    for sheets in permutations([samples, patients]):
        assert annotations(["a", "b", "c"], sheets)[0]["age"].to_list() == ["42", "43", None]


def test_a_leading_column_of_any_title_links_to_its_namesake():
    samples = pl.DataFrame({"sample": ["a", "b", "c"], "MRN": ["x", "x", "y"]})
    patients = pl.DataFrame({"MRN": ["y", "x"], "age": ["41", "42"]})
    for sheets in permutations([samples, patients]):
        assert annotations(["a", "b", "c"], sheets)[0]["age"].to_list() == ["42", "42", "41"]


@pytest.mark.parametrize(("title", "rows"), [("X", [1, 2, 3]), ("Unnamed: 0", [1, 3, 7]), ("No.", [1, 2, 3])])
def test_sheets_are_not_linked_by_their_row_numbers(title, rows):
    samples = pl.DataFrame({title: [1, 2, 3], "sample": ["a", "b", "c"], "MRN": ["x", "y", "z"]})
    patients = pl.DataFrame({title: rows, "MRN": ["z", "y", "x"], "age": ["41", "42", "43"]})
    for sheets in permutations([samples, patients]):
        assert annotations(["a", "b", "c"], sheets)[0]["age"].to_list() == ["43", "42", "41"]
    with pytest.raises(InputError, match="none of its samples"):
        annotations(["a", "b", "c"], [samples, patients.drop("MRN")])


def test_patients_link_before_an_id_that_counts_the_rows_of_each_sheet():
    samples = pl.DataFrame({"ID": [1, 2, 3], "sample": ["a", "b", "c"], "patient": ["x", "y", "z"]})
    patients = pl.DataFrame({"ID": [1, 2, 3], "patient": ["z", "y", "x"], "age": ["41", "42", "43"]})
    assert annotations(["a", "b", "c"], [samples, patients])[0]["age"].to_list() == ["43", "42", "41"]
    assert annotations(["a", "b", "c"], [samples, patients.drop("patient")])[0]["age"].to_list() == ["41", "42", "43"]


def test_numbered_batches_link_to_a_sheet_of_batches():
    samples = pl.DataFrame({"sample": ["a", "b", "c"], "batch": [2, 2, 1]})
    batches = pl.DataFrame({"batch": [1, 2], "day": ["Monday", "Friday"]})
    assert annotations(["a", "b", "c"], [samples, batches])[0]["day"].to_list() == ["Friday", "Friday", "Monday"]


@pytest.mark.parametrize(("names", "patients"), [("abc", "123"), ("123", "pqr")])
@pytest.mark.parametrize(
    ("title", "ids", "others"),
    [
        ("batch", "12", {}),
        ("batch_id", "12", {}),
        ("record_id", "123", {}),
        ("site", "xy", {"lab_id": [1, 2]}),
    ],
)
def test_a_namesake_links_before_numbers_that_match_under_another_title(names, patients, title, ids, others):
    samples = pl.DataFrame({"sample": list(names), "patient": list(patients), title: [ids[1], ids[1], ids[0]]})
    second = pl.DataFrame({title: list(ids), **others, "age": ["41", "42", "43"][: len(ids)]})
    assert annotations(list(names), [samples, second], id_column="sample")[0]["age"].to_list() == ["42", "42", "41"]


@pytest.mark.parametrize("title", ["mouse", "Animal No.", "MRN", "run"])
def test_numbered_animals_with_one_sample_each_are_no_row_numbers(title):
    samples = pl.DataFrame({"sample": ["a", "b", "c"], title: [3, 1, 2]})
    animals = pl.DataFrame({title: [1, 2, 3], "age": ["41", "42", "43"]})
    for sheets in permutations([samples, animals]):
        assert annotations(["a", "b", "c"], sheets)[0]["age"].to_list() == ["43", "41", "42"]


@pytest.mark.parametrize(("title", "ids"), [("sample", ["b", "a"]), ("patient", ["q", "p"])])
def test_ids_link_before_a_namesake_that_matches_more(title, ids):
    samples = pl.DataFrame({"sample": list("abcd"), "patient": list("pqrs"), "sex": list("MFMF")})
    some = pl.DataFrame({"sex": ["F", "M"], title: ids, "age": ["42", "41"]})
    assert annotations(list("abcd"), [samples, some])[0]["age"].to_list() == ["41", "42", None, None]


@pytest.mark.parametrize(("names", "warned"), [("abc", False), ("abcd", True)])
def test_sheets_of_different_samples_warn_only_if_one_is_left_out(names, warned):
    sheets = [pl.DataFrame({"sample": list(own), "arm": list(own)}) for own in ("ab", "c")]
    found, notes = annotations(list(names), sheets)
    assert found["arm"].to_list()[:3] == ["a", "b", "c"]
    assert any(note.level == "warning" for note in notes) == warned


def test_a_shared_column_holds_what_the_sheets_agree_on():
    first = pl.DataFrame({"sample": ["a", "b", "c"], "age": ["50", "60", None], "site": ["Lung", "Lung", "Lung"]})
    second = pl.DataFrame({"sample": ["a", "b", "c"], "age": ["50.0", "61", "70"], "site": ["lung", "lung", "lung"]})
    found, notes = annotations(["a", "b", "c"], [first, second])
    assert found["age"].to_list() == ["50", None, "70"]
    (note,) = [note for note in notes if note.code == "rows-disagree"]
    assert "age" in note
    assert "site" not in note


def test_a_sheet_that_nothing_links_is_refused(study):
    with pytest.raises(InputError, match=r"data_clinical_patient.txt: none of its samples.*further `sample_sheet`"):
        annotations(["X1", "X2"], [pl.DataFrame({"sample": ["X1", "X2"], "arm": ["a", "b"]}), study[1]])
    with pytest.raises(InputError, match="id column 'case'"):
        annotations(["X1", "X2"], study, id_column="case")


def test_the_command_a_spec_and_the_app_take_both(study, tmp_path):
    made = decomix.simulate_mixtures("immune-rna", samples=3, seed=1).table.to_frame()
    table = tmp_path / "table.tsv"
    write_table(made.rename(dict(zip(made.columns[1:], ["X1", "X2", "X3"], strict=True))), table)
    files = {"table": str(table), "sheet": str(study[0]), "sheet2": str(study[1])}
    command = ["deconvolve", *Choices(files).reading(), "--assay", "rna", "--scale", "linear", "-o"]
    assert CliRunner().invoke(main, [*command, str(tmp_path / "cells.tsv")]).exit_code == 0
    assert {"SAMPLE_TYPE", "OS_MONTHS"} <= set(pl.read_csv(tmp_path / "cells.annotations.tsv", separator="\t").columns)
    assert all(json.dumps(str(file)) in (tmp_path / "cells.about.json").read_text() for file in study)
    assert CliRunner().invoke(main, [*command, str(study[1])]).exit_code == 2
    assert study[1].read_text() == PATIENTS

    dataset = {"path": table.name, "assay": "rna", "scale": "linear", "sample_sheet": [file.name for file in study]}
    (tmp_path / "spec.yaml").write_text(json.dumps({"version": 2, "datasets": {"a": dataset}, "methods": ["nnls"]}))
    assert {file.resolve() for file in study} <= set(decomix.plan(tmp_path / "spec.yaml").inputs)
    decomix.run(tmp_path / "spec.yaml", output=tmp_path / "run")
    assert "OS_MONTHS" in next((tmp_path / "run/tables").glob("*annotations*")).read_text()
