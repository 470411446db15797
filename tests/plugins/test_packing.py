import importlib
import shutil
import subprocess
import sys

import pytest
import yaml
from pydantic import ValidationError

import decomix
from decomix.errors import InputError
from decomix.methods.base import METHODS, Method
from decomix.plugins.model import PluginDataset, PluginMethod
from decomix.plugins.packing import pack, problems, registered_fingerprint
from decomix.registry import Registry
from plugins.mixing import packed, write


def test_planning_runs_no_code(tmp_path, monkeypatch):
    trace = tmp_path / "ran"
    for file in "spec/m.py", "site/installed_lab/__init__.py", "site/installed_lab/fit.py":
        write(tmp_path / file, f"open({str(trace)!r}, 'w')\ndef f(y, s): ...")
    monkeypatch.syspath_prepend(tmp_path / "site")
    for keys in {"function": "m:f"}, {"function": "installed_lab.fit:f"}, {"command": [sys.executable, "m.py"]}:
        assert packed(tmp_path / "spec", **keys).fingerprint
    assert not trace.exists()


@pytest.mark.parametrize(
    ("keys", "options", "counted"),
    [
        ({"function": "m.py:f"}, {}, {"m.py", "helper.py", "lab/deep.py"}),
        ({"function": "lab.deep:g", "files": ["data.txt"]}, {}, {"lab/deep.py", "data.txt"}),
        ({"command": [sys.executable, "{spec_dir}/m.py"]}, {}, {"m.py", "helper.py", "lab/deep.py"}),
        ({"command": ["Rscript", "fit.R"]}, {}, {"fit.R", "lib/tools.R", "lib/more.r"}),
        ({"command": [sys.executable, "--weights=data.txt"]}, {}, {"data.txt"}),
        ({"command": [sys.executable, "{weights}"]}, {"weights": "data.txt"}, {"data.txt"}),
    ],
)
def test_the_fingerprint_follows_what_the_plugin_reads(tmp_path, keys, options, counted):
    files = {"m.py": "import helper\nf = 1", "helper.py": "from lab import deep", "lab/deep.py": "g = 1"}
    files |= {"data.txt": "1", "unrelated.py": "", "unrelated.R": ""}
    files |= {"fit.R": 'source("lib/tools.R")', "lib/tools.R": "source(file.path(here, 'more.r'))"}
    files |= {"lib/more.r": 'source("../fit.R"); source("absent.R")'}
    for name, text in files.items():
        write(tmp_path / "a" / name, text)
    first = packed(tmp_path / "a", options, **keys).fingerprint
    for name, text in files.items():
        moved = shutil.copytree(tmp_path / "a", tmp_path / name.replace("/", "-"))
        write(moved / name, text + "\n# edited")
        assert (packed(moved, options, **keys).fingerprint != first) == (name in counted), name


@pytest.mark.parametrize("way", ["project/specs", "project/elsewhere/../specs", "link"])
def test_sourced_scripts_are_followed_however_the_spec_is_reached(tmp_path, way):
    write(tmp_path / "project/specs/fit.R", 'source("tools.R"); source("../elsewhere/shared.R")')
    write(tmp_path / "project/specs/tools.R", "")
    write(tmp_path / "project/elsewhere/shared.R", "")
    (tmp_path / "link").symlink_to(tmp_path / "project/specs")
    command = [sys.executable, "fit.R"]
    first = packed(tmp_path / way, command=command)
    assert set(first.files) == {"fit.R", "tools.R"}
    write(tmp_path / "project/elsewhere/shared.R", "# edited")
    assert packed(tmp_path / way, command=command).fingerprint != first.fingerprint


def test_a_package_edited_after_its_import_never_stores_results_under_its_new_hash(tmp_path, monkeypatch):
    write(tmp_path / "site/editable.py", "def f(y, s): ...")
    monkeypatch.syspath_prepend(tmp_path / "site")
    importlib.import_module("editable")
    write(tmp_path / "site/editable.py", "def f(y, s): return 1")
    while_held = packed(tmp_path, function="editable:f").fingerprint
    del sys.modules["editable"]
    anew = packed(tmp_path, function="editable:f").fingerprint
    assert while_held != anew == packed(tmp_path, function="editable:f").fingerprint


def test_a_loader_is_reused_only_when_it_lists_its_files(tmp_path):
    write(tmp_path / "m.py", "def f(): ...")
    for files, distinct in (None, 2), ([], 1):
        entry = PluginDataset(function="m:f", files=files)
        assert len({pack("d", entry, tmp_path).fingerprint for _ in range(2)}) == distinct


@pytest.mark.parametrize(
    ("keys", "options", "key", "message"),
    [
        ({"function": "absent.py:f"}, {}, "function", "no such file"),
        ({"function": "absent.deep:f"}, {}, "function", "no module 'absent.deep'"),
        ({"function": "m:slove"}, {}, "function", "did you mean 'solve'"),
        ({"function": "broken:f"}, {}, "function", "broken.py:1: not valid Python"),
        ({"function": "m:solve", "files": ["absent.txt"]}, {}, "files", "no such file"),
        ({"function": "m:solve", "timeout": 5}, {}, "timeout", "only a `command`"),
        ({"command": ["no-such-program"]}, {}, "command", "no program"),
        ({"command": [sys.executable, "absent.py"]}, {}, "command", "no such file"),
        ({"command": [sys.executable, "{expresion}"]}, {}, "command", "did you mean {expression}"),
        ({"command": [sys.executable]}, {"timout": 1}, "timout", "unknown key"),
        ({"command": [sys.executable], "needs": {"joint": True}}, {}, "needs", "one table"),
    ],
)
def test_problems_name_the_key_and_the_cause(tmp_path, keys, options, key, message):
    write(tmp_path / "m.py", "def solve(y, s): ...")
    write(tmp_path / "broken.py", "def f(:")
    ((at, said),) = problems(PluginMethod(**keys), tmp_path, options)
    assert at == key
    assert message in said


def test_placeholders_need_no_quotes_in_yaml():
    entry = PluginMethod(**yaml.safe_load("command: [Rscript, my.R, {expression}, 10, true]"))
    assert entry.command == ["Rscript", "my.R", "{expression}", "10", "true"]


@pytest.mark.parametrize("keys", [{"command": "Rscript my.R"}, {"function": "my.py"}, {"needs": {"scales": "log2"}}])
def test_malformed_entries_are_refused(keys):
    with pytest.raises(ValidationError):
        PluginMethod(**keys)


def test_an_entry_point_is_listed_and_hashed_but_imported_only_when_used(tmp_path, monkeypatch):
    source = "import decomix\n@decomix.method('offered', needs=decomix.Needs(), returns='score')\ndef f(p, o): ...\n"
    write(tmp_path / "offering/__init__.py", source)
    write(tmp_path / "offering-1.dist-info/METADATA", "Name: offering\nVersion: 1")
    write(tmp_path / "offering-1.dist-info/entry_points.txt", "[decomix.methods]\noffered = offering:f\nlost = gone:f")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(METHODS, "_outside", {})
    registry = Registry("method", "decomix.methods", group="decomix.methods")
    first = registered_fingerprint(registry, "offered")
    assert list(registry) == ["lost", "offered"]
    assert first == registered_fingerprint(registry, "offered")
    assert "offering" not in sys.modules
    assert isinstance(registry["offered"], Method)
    write(tmp_path / "offering/more.py", "")
    assert first != registered_fingerprint(registry, "offered")
    with pytest.raises(InputError, match="entry point lost = gone:f"):
        registry["lost"]


def test_a_method_defined_in_this_process_is_never_taken_for_an_earlier_one():
    assert registered_fingerprint(METHODS, "nnls") is None
    assert registered_fingerprint(METHODS, "from_a_notebook") != registered_fingerprint(METHODS, "from_a_notebook")


def test_the_program_closes_the_files_of_an_installed_method(tmp_path):
    source = (
        "import decomix\nlog = open('log.txt', 'w')\n"
        "@decomix.method('offered', needs=decomix.Needs(), returns='score')\n"
        "def f(p, o):\n    log.write('fitted')\n    return decomix.Fit(p.signature.T @ p.y)\n"
    )
    write(tmp_path / "offering/__init__.py", source)
    write(tmp_path / "offering-1.dist-info/METADATA", "Name: offering\nVersion: 1")
    write(tmp_path / "offering-1.dist-info/entry_points.txt", "[decomix.methods]\noffered = offering:f")
    decomix.simulate_mixtures("immune-rna", samples=3).table.to_frame().write_csv(tmp_path / "t.csv")
    command = "-m decomix deconvolve t.csv --method offered --signature immune-rna --scale linear -o cells.tsv"
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True)
    assert (tmp_path / "log.txt").read_text() == "fitted"
