"""Figures that are converted in other processes."""

import re

import psutil
import pytest

from decomix.figures.charts import draw, picture
from decomix.figures.converter import converting_apart
from decomix.figures.export import save_drawings
from decomix.figures.pdf import pdf_of
from decomix.threads import limited_to
from figures.gallery import estimates, figures

SMALL = figures(estimates(samples=6))


def converters():
    children = psutil.Process().children()
    return [each for each in children if each.status() != "zombie" and "converter_process" in " ".join(each.cmdline())]


def test_the_files_are_the_same_on_any_number_of_threads_and_no_process_stays(tmp_path):
    def written(threads):
        drawings = {form: draw(SMALL[form]) for form in ("points", "heatmap")}
        folder = tmp_path / str(threads)
        endings = ("svg", "pdf", "png", "vl.json")
        with limited_to(threads), converting_apart():
            save_drawings({folder / f"{form}.{end}": each for form, each in drawings.items() for end in endings})
            assert bool(converters()) == (threads > 1)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    alone = written(1)
    assert len(alone) == 8
    assert written(3) == alone
    assert not converters()


def test_a_bad_chart_and_a_killed_process_are_errors():
    spec = draw(SMALL["bars"]).titled
    with limited_to(2), converting_apart():
        with pytest.raises(ValueError, match="Vega-Lite to SVG conversion failed"):
            picture({"mark": "no such mark"})
        assert picture(spec).startswith("<svg")
        (process,) = converters()
        process.kill()
        with pytest.raises(ChildProcessError, match="the process that draws figures ended"):
            picture(spec)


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
