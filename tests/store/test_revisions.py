"""What a model's past keeps, and what models share."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from catalog import Catalog, CatalogError
from catalog.store import schema
from tests.models import base_model, chat_model
from tests.store.test_schema import plain
from tests.writers import ranks, write

RELEASED = Path(__file__).parents[1] / "releases/0.1.0/catalog.sqlite"


def row_counts(path):
    return {name: plain(path, f"SELECT count(*) FROM {name}")[0][0] for name in schema.metadata.tables}


def test_only_a_change_of_meaning_makes_a_revision(catalog, ask):
    def ingest(content, **options):
        status = catalog.ingest(write("m.json", content), **options)[0].status
        return status, ask("SELECT max(number) FROM _revisions")[0][0]

    assert ingest('{"<a>": 7}') == ("added", 1)
    assert ingest('{"<a>": 7}') == ("unchanged", 1)
    assert ingest('{ "<a>": 7 }') == ("updated", 1)
    assert ask("SELECT size FROM sources") == [(12,)]
    assert ingest('{"<b>": 7}') == ("updated", 2)
    assert ingest('{"<b>": 7}', partial=True) == ("unchanged", 2)
    assert ingest('{"<b>": 7}', partial=False) == ("updated", 3)
    assert ingest('{"<a>": 7}') == ("updated", 4)
    assert ask("SELECT count(*) FROM _states") == [(3,)]


def test_the_past_is_kept_and_verified_but_not_shown(catalog, ask):
    catalog.ingest(write("m.json", {"<old>": 7}))
    catalog.ingest(write("m.json", {"<new>": 7}))
    catalog.compact()
    assert ask("SELECT piece FROM tokens UNION ALL SELECT piece FROM pieces") == [("<new>",)] * 2
    assert catalog.verify() == []
    plain(catalog.path, "DELETE FROM _block_tokens WHERE piece = '<old>'")
    assert catalog.verify() == ["m: rows of its earlier revisions (1) have changed or are missing"]


def test_a_copy_adds_only_a_model_and_a_revision(catalog):
    catalog.ingest(chat_model("a"))
    before = row_counts(catalog.path)
    catalog.ingest(chat_model("b"))
    assert row_counts(catalog.path) == before | {"_models": 2, "_revisions": 2}
    catalog.remove("a", "b"), catalog.compact()
    assert set(row_counts(catalog.path).values()) == {0}


def test_a_model_keeps_its_places_and_options(catalog, ask):
    joined = [write("a/added_tokens.json", {"<a>": 900}), write("b/config.json", {"vocab_size": 1000})]
    catalog.ingest(*joined, name="joined")
    catalog.ingest(write("x.txt", ranks([b"a", b"b"])), write("y.txt", ranks([b"c", b"d"])), format="tiktoken")
    catalog.ingest(base_model("tree/m").parent, partial=False)
    found = {name: list(map(json.loads, rest)) for name, *rest in ask("SELECT name, places, options FROM _models")}
    assert found == {
        "joined": [[str(path.absolute()) for path in joined], {"name": "joined"}],
        "x": [[str(Path("x.txt").absolute())], {"format": "tiktoken"}],
        "y": [[str(Path("y.txt").absolute())], {"format": "tiktoken"}],
        "m": [[str(Path("tree/m").absolute())], {"partial": False}],
    }


def test_an_upgrade_does_not_hide_old_damage(catalog):
    shutil.copy(RELEASED, catalog.path)
    plain(catalog.path, "DELETE FROM _roles WHERE piece = '<absent>'")
    assert [problem.partition(":")[0] for problem in catalog.verify()] == ["example/models/chat"]


def test_an_upgrade_keeps_the_users_own_views(catalog, ask):
    shutil.copy(RELEASED, catalog.path)
    plain(catalog.path, "CREATE VIEW mine AS SELECT count(*) FROM models")
    assert ask("SELECT * FROM mine") == [(9,)]


def test_reading_an_upgraded_model_again_makes_no_revision(catalog, ask):
    shutil.copy(RELEASED, catalog.path)
    assert "added" not in {row.status for row in catalog.ingest(samples=True)}
    assert ask("SELECT max(number) FROM _revisions") == [(1,)]


FILES = st.sampled_from("abc")
NAMES = st.sampled_from("abcxy")
# Ids on both sides of a block's edge, so that models share some blocks and not others.
TOKENS = st.dictionaries(st.sampled_from([0, 1, 15, 16, 1023, 1024]), st.sampled_from(["a", "b", "<s>"]), min_size=1)


class CatalogAgainstADict(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        shutil.rmtree("machine", ignore_errors=True)
        self.catalog = Catalog("machine/catalog.db")
        self.files = {}
        self.models = {}
        """By name: its file, and the tokens of each of its revisions."""

    def teardown(self):
        self.catalog.close()

    @rule(file=FILES, tokens=TOKENS)
    def edit(self, file, tokens):
        self.files[file] = {i: f"{piece}{i}" for i, piece in tokens.items()}
        write(f"machine/files/{file}/vocab.json", {piece: i for i, piece in sorted(self.files[file].items())})

    @rule(file=FILES, tokens=TOKENS)
    def edit_and_ingest(self, file, tokens):
        self.edit(file, tokens)
        self.ingest()

    @precondition(lambda self: self.files)
    @rule()
    def ingest(self):
        expected = []
        for file, tokens in self.files.items():
            name = next((name for name, (own, _) in self.models.items() if own == file), None)
            if name is None:
                expected.append((file, "failed" if file in self.models else "added"))
                self.models.setdefault(file, (file, [tokens]))
            elif (history := self.models[name][1])[-1] == tokens:
                expected.append((name, "unchanged"))
            else:
                expected.append((name, "updated"))
                history.append(tokens)
        assert sorted((row.model, row.status) for row in self.catalog.ingest("machine/files")) == sorted(expected)

    @precondition(lambda self: self.models)
    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        if old in self.models and (new == old or new not in self.models):
            self.catalog.rename(old, new)
            self.models[new] = self.models.pop(old)
        else:
            with pytest.raises(CatalogError):
                self.catalog.rename(old, new)

    @precondition(lambda self: self.models)
    @rule(data=st.data())
    def remove(self, data):
        name = data.draw(st.sampled_from(sorted(self.models)))
        self.catalog.remove(name)
        del self.models[name]

    @precondition(lambda self: self.catalog.path.exists())
    @rule()
    def compact(self):
        self.catalog.compact()
        used = {tuple(sorted(tokens.items())) for _, history in self.models.values() for tokens in history}
        assert self.catalog.sql("SELECT count(*) AS n FROM _vocabularies")[0]["n"] == len(used)

    @precondition(lambda self: self.catalog.path.exists())
    @invariant()
    def agrees(self):
        def ask(query):
            return {tuple(row.values()) for row in self.catalog.sql(query)}

        now = {(name, *token) for name, (_, history) in self.models.items() for token in history[-1].items()}
        assert ask("SELECT model, token_id, piece FROM tokens") == now
        assert ask("SELECT piece FROM pieces") == {token[2:] for token in now}
        assert ask("SELECT name, head FROM _models") == {(name, len(h)) for name, (_, h) in self.models.items()}
        assert self.catalog.verify() == []


TestCatalogAgainstADict = CatalogAgainstADict.TestCase
TestCatalogAgainstADict.settings = settings(max_examples=8, stateful_step_count=25)
