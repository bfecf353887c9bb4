"""Each finding keeps the facts of its message as JSON."""

import json
from contextlib import closing

import pytest

from catalog.assemble.assemble import assemble
from catalog.assemble.grouping import groups_in
from catalog.assemble.members import MemberReader
from catalog.assemble.options import Options
from catalog.checks.registry import CHECKS
from catalog.checks.rendering import Renderer
from catalog.resources import PACKAGE
from catalog.sources.files import Folder, file_in_memory
from tests.checks.test_findings import FAULTS
from tests.models import chat_model


@pytest.fixture(scope="module")
def findings():
    """The findings of the chat model with these changes."""
    with closing(Renderer()) as renderer:

        def findings(changes):
            files = [
                file_in_memory(p.read_bytes(), p.name, p.name) for p in sorted(chat_model("m", **changes).iterdir())
            ]
            [group] = groups_in(Folder("m", "m", files), Options(), MemberReader(Options()))
            return assemble(group, Options(), renderer).findings

        yield findings


@pytest.mark.parametrize(("code", "changes"), [(fault[0], fault[-1]) for fault in FAULTS])
def test_arguments_are_documented_and_name_the_file(code, changes, findings):
    found = findings(changes)
    assert code in {finding.code for finding in found}
    for finding in found:
        arguments = json.loads(finding.arguments)
        assert list(arguments) == sorted(arguments)
        assert set(arguments) == documented_arguments()[finding.code]
        assert finding.source in (arguments.get("file"), arguments.get("not_special_in"), *arguments.get("files", ()))


def documented_arguments():
    lines = (PACKAGE.parent / "docs" / "checks.md").read_text().splitlines()
    rows = [line.replace("`", "").split("|")[1:3] for line in lines if line.startswith("| `")]
    return {code.strip(): set(keys.replace(",", " ").split()) for codes, keys in rows for code in codes.split(",")}


def test_every_check_has_documented_arguments():
    assert set(CHECKS) <= set(documented_arguments())


@pytest.mark.parametrize(
    ("code", "changes", "expected"),
    [
        (
            "piece-conflict",
            {"added_tokens": {"<|im_end|>": 405}},
            {"id": 405, "piece": "<|im_end|>", "other_file": "tokenizer.json", "other_id": 401},
        ),
        ("id-beyond-embedding", {"config": {"vocab_size": 400}}, {"vocab_size": 400, "spans": [[400, 401]]}),
        (
            "role-mismatch",
            {"config": {"eos_token_id": 399}},
            {"role": "eos", "tokens": [{"id": 399, "piece": "<|endoftext|>"}], "other_id": 401},
        ),
        (
            "turn-end-not-eos",
            {"settings": {"eos_token": "<|endoftext|>"}, "config": {}},
            {"id": 401, "piece": "<|im_end|>", "stops": ["<|endoftext|>"], "stop_ids": [399]},
        ),
        ("name-unresolved", {"settings": {"additional_special_tokens": ["x" * 99]}}, {"pieces": ["x" * 99]}),
    ],
)
def test_values(code, changes, expected, findings):
    [arguments] = [json.loads(finding.arguments) for finding in findings(changes) if finding.code == code]
    assert {key: arguments[key] for key in expected} == expected
