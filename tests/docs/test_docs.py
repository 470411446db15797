"""The manual's examples run, its links lead somewhere, and its generated parts are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# `sh` and `python` blocks are run; a block with a title is saved under that name; `console` blocks are only shown.
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def steps(page):
    return [block for block in BLOCK.findall(page.read_text("utf-8")) if block[1] or block[0] in ("sh", "python")]


@pytest.mark.parametrize("page", filter(steps, PAGES), ids=lambda page: page.stem)
def test_the_examples_run(page, shared, tmp_path, monkeypatch):
    if "Rscript" in page.read_text("utf-8") and not shutil.which("Rscript"):
        pytest.skip("needs Rscript")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    program = []
    for language, title, text in steps(page):
        if title:
            program.append(f"__import__('pathlib').Path({title!r}).write_text({text!r})")
        elif language == "sh":
            program.append(f"__import__('subprocess').run(['sh', '-ec', {text!r}], check=True)")
        else:
            program.append(text)
    # In a process of its own: an example may register a method.
    done = subprocess.run([sys.executable, "-c", "\n".join(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_files_are_current():
    code = "import runpy; made = runpy.run_path('scripts/generate.py')['generated'](); "
    code += "print(*(path.name for path, text in made.items() if path.read_text('utf-8') != text))"
    stale = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert stale.split() == [], "run python scripts/generate.py"
