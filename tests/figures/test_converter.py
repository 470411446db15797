"""Figures that are converted in other processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import vl_convert

from decomix.figures import converter
from decomix.figures.charts import draw, picture
from decomix.figures.converter import convert, converting_apart
from decomix.figures.export import save_drawings
from decomix.figures.pdf import pdf_of
from decomix.threads import limited_to
from figures.gallery import estimates, figures

SMALL = figures(estimates(samples=6))


SCRIPT = """
import psutil
from decomix.figures.converter import convert, converting_apart
from decomix.threads import limited_to

for _ in range(2):
    with limited_to(2), converting_apart():
        print(convert("vegalite_to_svg", '{"mark": "point"}')[:4], len(psutil.Process().children()))
"""


@pytest.fixture
def as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(converter, "_libraries_for_children", lambda: Path(vl_convert.__file__).parents[1])


def converters():
    children = psutil.Process().children()
    return [each for each in children if each.status() != "zombie" and "converter_process" in " ".join(each.cmdline())]


def test_the_files_are_the_same_on_any_number_of_threads_and_no_process_stays(tmp_path, as_in_a_new_process):
    def written(threads):
        drawings = {form: draw(SMALL[form]) for form in ("points", "heatmap")}
        folder = tmp_path / str(threads)
        endings = ("svg", "pdf", "png", "vl.json")
        with limited_to(threads), converting_apart():
            save_drawings({folder / f"{form}.{end}": each for form, each in drawings.items() for end in endings})
            assert bool(converters()) == (threads > 1)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    apart = written(3)
    assert len(apart) == 8
    assert written(1) == apart
    assert not converters()


def test_a_bad_chart_and_a_killed_process_are_errors(as_in_a_new_process):
    spec = draw(SMALL["bars"]).titled
    with limited_to(2), converting_apart():
        with pytest.raises(ValueError, match="Vega-Lite to SVG conversion failed"):
            picture({"mark": "no such mark"})
        assert picture(spec).startswith("<svg")
        (process,) = converters()
        process.kill()
        with pytest.raises(ChildProcessError, match="the process that draws figures ended"):
            picture(spec)


def test_fonts_that_a_user_registered_reach_the_picture(monkeypatch):
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda svg: "by the library that has the fonts")
    with limited_to(2), converting_apart():
        assert convert("svg_to_png", "<svg/>") == "by the library that has the fonts"


def test_a_script_draws_apart_whatever_python_prints_at_its_start(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', flush=True)")
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr) == ("Welcome\n<svg 1\n<svg 1\n", "")


def test_a_pdf_has_the_same_bytes_every_time_and_a_true_index():
    svg = draw(SMALL["heatmap"]).svg
    (pdf,) = {pdf_of(svg) for _ in range(12)}
    assert len(set(re.findall(rb"/BaseFont (\S+)", pdf))) > 1
    index = pdf[int(pdf.split()[-2]) :]
    assert index.startswith(b"xref")
    starts = re.findall(rb"(\d{10}) 00000 n", index)
    assert len(starts) == pdf.count(b"endobj")
    for number, start in enumerate(starts, 1):
        assert pdf.startswith(b"%d 0 obj" % number, int(start))
