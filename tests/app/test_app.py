"""The app's guards and commands, without a browser."""

import pickle
import re
import shlex
import time

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("flask")

from decomix.app.commands import Choices, file_name, written
from decomix.app.form import fields
from decomix.app.server import CLOSED_SECONDS, create_app, remove_expired
from decomix.cli import main
from decomix.errors import Question
from decomix.model.options import each_table

HOME = "http://localhost:8000"
FILES = {"table": "t.tsv", "rna": "r.tsv", "sheet": "s.tsv"}


class Visitor:
    def __init__(self, app):
        self.client = app.test_client()
        self.address = re.search(r'data-address="(.*?)"', self.client.get("/", base_url=HOME).text)[1]

    def ask(self, path, method="POST", **keywords):
        return self.client.open(self.address + path, method=method, base_url=HOME, **keywords)

    def add(self, card, name, content):
        return self.ask(f"add/{card}", query_string={"name": name}, data=content)

    def settled(self):
        while (state := self.ask("state", "GET").json)["progress"]:
            time.sleep(0.1)
        return "".join(state["parts"].values())


@pytest.fixture
def spaces():
    spaces = {}
    yield spaces
    remove_expired(spaces, float("inf"))


@pytest.fixture
def app(spaces, tmp_path):
    return create_app(spaces, tmp_path, 8000)


@pytest.fixture
def visitor(app):
    return Visitor(app)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example:8000"},
        {"Host": "localhost:8001"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:8001"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_hosts_and_origins_are_refused(visitor, headers):
    assert visitor.ask("clear", headers={"Origin": HOME}).status_code == 200
    assert visitor.ask("clear", headers=headers).status_code == 403
    assert visitor.client.get("/", base_url=HOME, headers=headers).status_code == 403


def test_files_are_their_pages_own_and_go_when_it_is_closed(app, visitor, spaces, tmp_path):
    visitor.add("sheet", "patients.tsv", b"private")
    other = Visitor(app)
    assert other.ask("findings/../../patients.tsv", "GET").status_code == 404
    assert visitor.ask("findings/../patients.tsv", "GET").status_code == 404
    other.address = visitor.address
    assert {other.ask("state", "GET").status_code, other.ask("closed").status_code} == {404}
    remove_expired(spaces, time.monotonic() + CLOSED_SECONDS)
    assert "patients.tsv" in visitor.settled()
    visitor.ask("closed")
    remove_expired(spaces, time.monotonic() + CLOSED_SECONDS)
    assert list(tmp_path.rglob("*.tsv")) == []


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("design.method", ["mine.py:solve"]),
        ("signature.signature", ["mine.tsv"]),
        ("figure.ending", ["svg/../../mine.svg"]),
        ("table.gene_map", ["mine.tsv"]),
        ("design.design", ["~ group"]),
        ("design.by", ["a", "b"]),
        ("design.by", "a"),
    ],
)
def test_no_path_plugin_or_formula_is_taken(visitor, key, values):
    assert visitor.ask(f"choose/{key}", json=values).status_code == 400


def test_every_field_is_a_flag_that_takes_no_path():
    values = {key: [each.words[0] if each.words else "1"] for key, each in fields().items()}
    values["table.keep"] = values["design.parent"] = ["a=b"]
    named = Choices(FILES, values)
    with_atlas = Choices(FILES | {"atlas": "a.h5ad"}, values)
    for words in (named.analysis(False), with_atlas.analysis(True), with_atlas.building(), named.figure("svg")):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
        context = command.make_context("", words)
        given = [context.params[each.name] for each in command.params if isinstance(each.type, click.Path)]
        paths = {path for value in given for path in each_table(value)}
        ours = {*FILES.values(), "a.h5ad", "findings", "signatures/a.json", "figures/figure.svg"}
        assert {path.as_posix() for path in paths if path} <= ours


@given(st.text() | st.sampled_from(["../t.tsv", "T.TSV", "-o.tsv", "~.tsv", "NUL.csv", "findings", "C:t.tsv", ".."]))
def test_a_files_name_is_only_ever_a_name(given):
    assert re.fullmatch(r"[^~./][^/]*\.[^/.]+", file_name(given, "rna", FILES, "linux"))
    name = file_name(given, "rna", FILES, "win32")
    assert re.fullmatch(r"[^~./\\:][^/\\:]*\.[^/\\:.]+", name)
    assert name.lower() not in ("t.tsv", "s.tsv", "nul.csv")
    assert file_name("Größe (1).xlsx", "rna", FILES) == "Größe (1).xlsx"


@pytest.mark.parametrize("given", ["-o.tsv", "--help.tsv", "<b> 3:1?.tsv", "aux.tsv"])
def test_the_command_names_the_users_own_file(given):
    name = file_name(given, "table", {}, "darwin")
    choices = Choices(dict.fromkeys(("table", "sheet", "atlas"), name))
    analyze = main.get_command(None, "analyze")
    build = main.get_command(None, "signature").get_command(None, "build")
    for command, words in ((analyze, choices.analysis(True)[1:]), (build, choices.building()[2:])):
        assert str(command.make_context("", words).params["table"]) == given


@given(st.lists(st.text()))
def test_text_stays_text_in_the_command(words):
    assert shlex.split(written([words], "linux")) == ["decomix", *words]


def test_powershell_gets_its_own_quotes():
    words = ["--by", "it's $x; \u2019", "a,b", "1kb", "t.tsv"]
    assert written([words], "win32") == "decomix --by 'it''s $x; \u2019\u2019' 'a,b' '1kb' t.tsv"


def test_a_bad_file_gets_our_message_even_if_it_is_named_as_a_module(visitor, tmp_path):
    visitor.add("table", "click.py", b"%PDF <b>")
    page = visitor.settled()
    assert "click.py: it is a PDF document, not a table" in page
    assert str(tmp_path) not in page


def test_the_example_needs_no_choice(visitor):
    visitor.ask("example")
    page = visitor.settled()
    assert "in 80 samples" in page
    assert not re.search('class="(question|error)"|disabled', page)


def test_survival_is_not_run_without_its_event(visitor):
    visitor.ask("example")
    visitor.settled()
    visitor.ask("choose/design.end", json=["months"])
    visitor.ask("choose/design.event", json=[])
    state = visitor.ask("run").json
    assert "analysis" not in state["progress"]
    assert "needs both its time and its event" in state["parts"]["running"]


def test_an_atlas_is_built_once_its_labels_are_chosen(visitor, tmp_path):
    anndata = pytest.importorskip("anndata")
    import numpy as np

    means = np.kron(np.eye(2), np.ones((150, 150))) + 0.05
    cells = anndata.AnnData(np.random.default_rng(0).poisson(means).astype("float32"))
    cells.obs["annotation"] = ["T cell"] * 150 + ["B cell"] * 150
    cells.var_names = [f"G{number}" for number in range(300)]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    visitor.add("atlas", "cells.h5ad", (tmp_path / "cells.h5ad").read_bytes())
    assert 'data-answer="atlas.label_column" value="annotation"' in visitor.settled()
    visitor.ask("choose/atlas.label_column", json=["annotation"])
    assert "cells has 2 cell types" in visitor.settled()


def test_a_question_keeps_its_choices_between_processes():
    question = pickle.loads(pickle.dumps(Question("which?", "scale", iter(["ln"]))))
    assert (str(question), question.option, question.choices) == ("which?", "scale", ("ln",))


def test_the_findings_do_not_repeat_how_the_table_was_read(visitor):
    visitor.ask("example")
    visitor.settled()
    visitor.ask("run")
    page = visitor.settled()
    assert "Open the whole report" in page
    assert page.count("Took the scale as") == 1
