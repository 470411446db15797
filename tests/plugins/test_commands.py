import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from decomix._core import Context
from decomix.plugins.model import PluginError
from plugins.mixing import SAMPLES, SHARES, TYPES, packed, solve, write

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")

FIT_IN_R = """
    files <- commandArgs(trailingOnly = TRUE)
    bulk <- as.matrix(read.delim(files[1], row.names = 1))
    profiles <- as.matrix(read.delim(files[2], row.names = 1))
    message(nrow(bulk), " genes")
    shares <- qr.solve(profiles, bulk[rownames(profiles), ])
"""


@needs_r
@pytest.mark.parametrize(
    "saving",
    [
        'write.table(shares, "deconvoluted.tsv", sep = "\\t", quote = FALSE, col.names = NA)',
        'write.table(shares[3:1, 4:1], files[3], sep = "\\t")',
        "write.csv(cbind(t(shares), RMSE = 5), files[3])",
    ],
)
def test_an_r_script_is_a_method(tmp_path, saving):
    write(tmp_path / "fit.R", FIT_IN_R + saving)
    command = ["Rscript", "fit.R", "{expression}", "{signature}", "{output}"]
    result = solve(packed(tmp_path, command=command, returns="share"))
    assert (result.cell_types, result.samples) == (TYPES, SAMPLES)
    np.testing.assert_allclose(result.values, SHARES)
    assert result.tables["log"]["line"].to_list() == ["32 genes"]
    assert [path.name for path in tmp_path.iterdir()] == ["fit.R"]


def answer(rows=TYPES, columns=SAMPLES, value="0.25"):
    return "\n".join(["\t".join(["", *columns]), *("\t".join([row, *[value] * len(columns)]) for row in rows)])


def script(folder, code="", *arguments, table=None, options=None, **keys):
    saving = "" if table == "" else f"open('deconvoluted.tsv', 'w').write({table or answer()!r})"
    write(folder / "run.py", f"import os, subprocess, sys, time\n{code}\n{saving}")
    return packed(folder, options, command=[sys.executable, "run.py", *arguments], **keys)


def printed(plugin):
    return solve(plugin).tables["log"]["line"].to_list()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (answer(value="0"), "every value of its answer is zero"),
        (answer(value="NA"), "missing"),
        (answer(columns=SAMPLES[1:]), "wrong samples: it lacks C3L-00006"),
        (answer(columns=[*SAMPLES, "extra"]), "wrong samples: it has extra"),
        (answer(columns=["V1", "V2", "V3", "V4"]), "wrong samples"),
        (answer(columns=[*SAMPLES, SAMPLES[0]]), "repeated sample"),
        (answer(rows=["x", "y"]), "none of the signature's cell types"),
        ("", "wrote nothing"),
        ("\n", "deconvoluted.tsv"),
    ],
)
def test_a_bad_table_is_a_failure(tmp_path, table, message):
    # A result that lies beside the spec must not pass for the command's.
    write(tmp_path / "deconvoluted.tsv", answer())
    with pytest.raises(PluginError, match=message) as caught:
        solve(script(tmp_path, "print('all fine')", "deconvoluted.tsv", table=table))
    assert caught.value.log.strip() == "all fine"


def test_types_left_out_are_null_and_further_ones_are_kept(tmp_path):
    result = solve(script(tmp_path, table=answer(rows=[*TYPES[:2], "otherCells"]), returns="fraction"))
    assert result.cell_types == (*TYPES, "otherCells")
    np.testing.assert_array_equal(result.values[:, 0], [0.25, 0.25, np.nan, 0.25])
    assert result.coverage["reason"][2] == "the plug-in gave no estimate"


def test_a_failure_shows_the_end_of_the_log_and_keeps_it_all(tmp_path):
    with pytest.raises(PluginError, match=r"status 3; its log ends:(\n\d+){4}\n99$") as caught:
        solve(script(tmp_path, "print(*range(100), sep='\\n'); sys.exit(3)"))
    assert caught.value.log.splitlines() == [str(number) for number in range(100)]


def test_arguments_reach_the_program_as_they_are(tmp_path):
    arguments = ["$(echo a); `b` > c *", "--k={k}", "{print}", "{seed}", "{text}", "x" * 5000]
    plugin = script(tmp_path, "print(*sys.argv[1:], sep='\\n')", *arguments, options={"k": 3, "text": "{k}"})
    assert printed(plugin) == ["$(echo a); `b` > c *", "--k=3", "{print}", "7", "{k}", "x" * 5000]


def test_it_works_on_copies_in_a_folder_that_is_then_removed(tmp_path):
    write(tmp_path / "spec/lib/listed.txt", "listed")
    write(tmp_path / "outside.txt", "outside")
    code = "print(os.getcwd(), open('lib/listed.txt').read(), open(sys.argv[1]).read(), sep='\\n')"
    plugin = script(tmp_path / "spec", code, "../outside.txt", files=["lib/listed.txt"])
    shutil.rmtree(tmp_path / "spec/lib")
    folder, *read = printed(plugin)
    assert read == ["listed", "outside"]
    assert not Path(folder).exists()


@pytest.mark.parametrize(
    ("signature", "lines"),
    [
        ("markers", ["gene\t" + "\t".join(TYPES), "G00\t1.0\t0.0\t0.0"]),
        ("pairs", ["up\tdown\tgene", "B cells\tCD4+ T-cells\tG00"]),
    ],
)
def test_the_signature_is_written_as_it_is_needed(tmp_path, signature, lines):
    plugin = script(tmp_path, "print(open(sys.argv[1]).read())", "{signature}", needs={"signature": signature})
    assert printed(plugin)[:2] == lines


@posix
def test_a_script_beside_the_spec_can_be_the_program(tmp_path):
    write(tmp_path / "run.sh", f"#!/bin/sh\necho '{answer()}' > \"$1\"\n")
    assert (solve(packed(tmp_path, command=["./run.sh", "{output}"])).values == 0.25).all()


def starting_children(record, then):
    """One child stays in the process group and one leaves it; both ignore a polite request to stop."""
    return (
        "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "children = [subprocess.Popen(['sleep', '30'], start_new_session=own).pid for own in SESSIONS]\n"
        f"open('pids', 'w').write(' '.join(map(str, [os.getpid(), *children]))); os.rename('pids', {str(record)!r})\n"
        f"{then}"
    ).replace("SESSIONS", "(False, True)" if then else "(False,)")


def assert_ended(record):
    for pid in map(int, record.read_text().split()):
        with suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 5
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)


@posix
def test_a_timeout_ends_the_whole_tree(tmp_path):
    with pytest.raises(PluginError, match=r"`timeout` of 1\.5 s"):
        solve(script(tmp_path, starting_children(tmp_path / "pids", "time.sleep(30)"), timeout=1.5))
    assert_ended(tmp_path / "pids")


@posix
def test_cancelling_ends_the_whole_tree(tmp_path):
    context, record = Context(1), tmp_path / "pids"

    def cancel_once_started():
        while not record.exists():
            time.sleep(0.01)
        context.cancel()

    threading.Thread(target=cancel_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        solve(script(tmp_path, starting_children(record, "time.sleep(30)")), context=context)
    assert_ended(record)


@posix
def test_nothing_outlives_a_command_that_succeeded(tmp_path):
    solve(script(tmp_path, starting_children(tmp_path / "pids", "")))
    assert_ended(tmp_path / "pids")
