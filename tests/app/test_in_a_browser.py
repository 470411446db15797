"""One pass through the app as its user makes it, against the commands that it shows."""

import os
import re
import shlex
import socket
import subprocess
import sys
import zipfile
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil
import pytest

import decomix
from decomix.files import hashes
from decomix.writing import write_table

pytest.importorskip("flask")
GROUP = "<img src=x onerror=window.ran=1> it's $(arm)"
DECOMIX = [sys.executable, "-m", "decomix"]
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM and a POSIX shell's quotes")


@pytest.fixture
def app(tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([*DECOMIX, "app", "--no-browser"], env=environment, stdout=subprocess.PIPE) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline().decode())[0], temporary
        finally:
            process.terminate()


@pytest.fixture
def files(tmp_path):
    """The files show neither the table's scale and assay, nor which outcome is the event."""
    made = decomix.simulate_mixtures("tumour", realistic=True, samples=24, assay="rna").table
    folder = tmp_path / "mine"
    write_table(replace(made, values=np.log2(made.values + 20)).to_frame(), folder / "-my tumours?.xlsx")
    outcome = pl.col("died").cast(pl.String).replace({"1": "red", "0": "green"})
    sheet = made.annotations.select("sample", pl.col("group").alias(GROUP), "months", outcome.alias("outcome"))
    write_table(sheet, folder / "clinical.xlsx")
    return folder


@needs_posix
def test_from_a_workbook_to_the_findings_of_the_command(browser, app, files, tmp_path):
    process, address, temporary = app
    context = browser.new_context()
    context.set_default_timeout(120_000)
    requested, errors = [], []
    context.on("request", lambda request: requested.append(request.url))
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)

    def settle():
        page.wait_for_selector("body[aria-busy=false]")

    page.set_input_files("#file-table", files / "-my tumours?.xlsx")
    page.wait_for_selector("#card-table")
    page.set_input_files("#file-sheet", files / "clinical.xlsx")
    settle()
    assert page.is_disabled("#run")
    for answer in ("log2", "rna"):
        page.locator(".question").get_by_role("button", name=answer, exact=True).click()
        settle()
    assert "in 24 samples" in page.inner_text("#card-table")
    for label, column in (("Groups to compare", GROUP), ("Survival: time", "months"), ("Survival: event", "outcome")):
        page.get_by_label(label).select_option(column)
        settle()
    page.click("#run")
    page.locator(".question").get_by_label("red").check()
    settle()
    page.click("#run")
    page.get_by_label("Kind").select_option("boxes")
    page.get_by_label("File", exact=True).select_option("svg")
    settle()
    assert page.eval_on_selector("#figure img", "image => image.decode().then(() => image.naturalWidth)") > 100
    with page.expect_download() as download:
        page.get_by_role("link", name="Everything").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(downloaded := tmp_path / "downloaded")
    with context.expect_page() as report:
        page.get_by_role("link", name="Open the whole report").click()
    report.value.locator(".chart").first.scroll_into_view_if_needed()
    report.value.wait_for_selector("[data-state=drawn]")

    commands = page.inner_text("#command")
    assert (downloaded / "command.txt").read_text("utf-8") == f"{commands}\n"
    for command in commands.splitlines():
        subprocess.run([*DECOMIX, *shlex.split(command)[1:]], cwd=files, check=True, capture_output=True)
    assert {"groups.tsv", "survival.tsv", "report.html"} <= hashes(files / "findings").keys()
    for folder in ("findings", "figures"):
        assert hashes(files / folder).items() <= hashes(downloaded / folder).items()

    assert GROUP in page.inner_text("#findings")
    assert (errors, page.evaluate("window.ran")) == ([], None)
    assert [url for url in requested if not url.startswith(address)] == []
    listening = [each.laddr.ip for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]

    stranger = browser.new_context().new_page()
    assert stranger.goto(f"{page.url}findings/estimates.tsv").status == 404
    stranger.goto(page.url)
    stranger.wait_for_selector("#file-table", state="attached")
    assert "tumours" not in stranger.content()

    # Only the size is sent, so the answer cannot have waited for the file.
    own = urlsplit(page.url)
    with socket.create_connection((own.hostname, own.port), timeout=30) as connection:
        head = f"POST {own.path}add/table HTTP/1.1\r\nHost: {own.netloc}\r\nContent-Length: {2**31 + 1}\r\n\r\n"
        connection.sendall(head.encode())
        assert b" 413 " in connection.recv(100)

    assert list(temporary.rglob("clinical.xlsx"))
    process.terminate()
    assert process.wait(30) == 0
    assert list(temporary.iterdir()) == []
