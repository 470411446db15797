"""What macOS and Windows do differently, imitated here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from decomix import files
from decomix.errors import InputError


def write(folder, *names):
    with files.staged(folder, "test") as stage:
        for name in names:
            (stage / name).write_bytes(f"{name} of {len(names)}".encode())


def refuse_renaming(monkeypatch, name, times, winerror=None):
    replace = Path.replace
    refusals = iter(range(times))

    def refusing(source, target):
        if source.name == name and next(refusals, None) is not None:
            error = PermissionError(13, "Permission denied", str(source), None, str(target))
            error.winerror = winerror
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)


def hold_open(monkeypatch, name, times):
    """Windows refuses to rename a file that another program has open."""
    refuse_renaming(monkeypatch, name, times, winerror=32)
    monkeypatch.setattr(files, "_PAUSES_IN_USE", (0, 0))


def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    write(tmp_path, "a.tsv")
    hold_open(monkeypatch, "a.tsv", 2)
    write(tmp_path, "a.tsv", "b.tsv")
    assert (tmp_path / "a.tsv").read_bytes() == b"a.tsv of 2"


def test_a_file_that_stays_open_is_named_and_the_old_result_stays_whole(tmp_path, monkeypatch):
    write(tmp_path, "a.tsv", "b.tsv")
    before = files.hashes(tmp_path)
    hold_open(monkeypatch, "a.tsv", 100)
    with pytest.raises(InputError, match=r"a\.tsv: it is open in another program"):
        write(tmp_path, "a.tsv", "b.tsv", "c.tsv")
    assert files.hashes(tmp_path) == before


@pytest.mark.parametrize("refused", ["a.tsv", "c.tsv"])
def test_a_move_that_is_refused_names_the_output_and_the_old_result_stays_whole(tmp_path, monkeypatch, refused):
    write(tmp_path, "a.tsv", "b.tsv")
    before = files.hashes(tmp_path)
    refuse_renaming(monkeypatch, refused, 100)
    with pytest.raises(InputError) as raised:
        write(tmp_path, "a.tsv", "b.tsv", "c.tsv")
    assert str(raised.value) == f"{tmp_path / refused}: cannot be written: Permission denied"
    assert files.hashes(tmp_path) == before


def test_an_old_name_and_a_new_one_may_be_one_file(tmp_path):
    write(tmp_path, "Cells.tsv")
    if not (tmp_path / "cells.tsv").exists():
        (tmp_path / "cells.tsv").symlink_to("Cells.tsv")
    write(tmp_path, "cells.tsv")
    assert (tmp_path / "cells.tsv").read_bytes() == b"cells.tsv of 1"


def test_a_lock_file_is_no_part_of_a_result(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_lock_directory", lambda *_: False)
    with files.staged(tmp_path, "test") as stage, files.locked(stage):
        (stage / "a.tsv").touch()
    assert [name for name, _ in files.recorded_files(files.folder_record(tmp_path, "test"))] == ["a.tsv"]


def test_any_name_can_be_printed_in_an_old_encoding(tmp_path):
    (tmp_path / "types.tsv").write_text("gene\tT\u03b3\u03b4\tB\ng1\t900\t0\ng2\t0\t900\ng3\t5\t5\n", encoding="utf-8")
    command = [sys.executable, "-m", "decomix", "signature", "show", tmp_path / "types.tsv"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert rb"T\u03b3\u03b4" in done.stdout
