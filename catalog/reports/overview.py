"""Everything that the one-page report shows, with each distinct set of tokens and ranges held once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, Table

from catalog.records import FindingRow, ModelRow, RoleRow
from catalog.reports import selecting
from catalog.reports.blocks import Layout, layout_of, read_blocks
from catalog.reports.conflicts import disputed_ids, reserved_blocks
from catalog.reports.scripts import scripts_of_block, scripts_of_layers
from catalog.store import views
from catalog.vocabulary.model import id_space
from catalog.vocabulary.ranges import join_spans

R = TypeVar("R")

_STRETCH = 128


class _Pool:
    """Distinct values in a list, each known by its position."""

    def __init__(self) -> None:
        self._positions: dict[Hashable, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self._positions.setdefault(value, len(self._positions))

    def values(self) -> list[Hashable]:
        return list(self._positions)


def _read_ordinary(connection: Connection, layout: Layout) -> tuple[dict[int, Counter[str]], dict[int, set[int]]]:
    """For each block, its scripts, and hashes of its stretches of ids that are equal in any format."""
    scripts, marks = {}, {}
    for block_id, tokens in read_blocks(connection, layout.block_ids(reserved=False)):
        stretches = defaultdict(list)
        for token in tokens:
            stretches[(token.id or 0) // _STRETCH].append((token.id, token.data))
        scripts[block_id], marks[block_id] = (scripts_of_block(tokens), {hash(tuple(s)) for s in stretches.values()})
    return scripts, marks


def _families(layout: Layout, marks: dict[int, set[int]]) -> dict[int, int]:
    """For each ordinary layer, the first one with which it shares most ids."""
    founders: dict[int, set[int]] = {}
    family = {}
    for layer in sorted(layout.blocks.keys() - layout.reserved):
        own = set().union(*(marks[block_id] for block_id in layout.blocks[layer]))
        family[layer] = next(
            (f for f, theirs in founders.items() if len(own & theirs) * 2 > min(len(own), len(theirs))), layer
        )
        if family[layer] == layer:
            founders[layer] = own
    return family


def _of_models(connection: Connection, record: type[R], view: Table, names: Sequence[str]) -> list[R]:
    return selecting.records(connection, record, view, *selecting.of_models(connection, view.c.model, names))


def overview(connection: Connection, names: Sequence[str]) -> dict[str, Any]:
    layout = layout_of(connection, selecting.named(connection, names))
    reserved = reserved_blocks(connection, layout)
    scripts, marks = _read_ordinary(connection, layout)
    ordinary = Layout({}, {layer: ids for layer, ids in layout.blocks.items() if layer not in layout.reserved}, set())
    layer_scripts, family = scripts_of_layers(ordinary, scripts), _families(layout, marks)

    pools = {name: _Pool() for name in ("ranges", "roles", "findings", "scripts")}
    owned: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in pools}
    for r in selecting.ranges(connection, names):
        owned["ranges"][r.model].append(
            pools["ranges"]((r.first_id, r.last_id, r.kind, r.pattern, r.first_n, r.last_n))
        )
    for role in _of_models(connection, RoleRow, views.roles, names):
        owned["roles"][role.model].append(pools["roles"]((role.role, role.token_id, role.piece)))
    for f in _of_models(connection, FindingRow, views.findings, names):
        owned["findings"][f.model].append(pools["findings"]((f.code, f.severity, f.message)))

    models, chosen = [], selecting.of_models(connection, views.models.c.name, names)
    for row in selecting.records(connection, ModelRow, views.models, *chosen, order=["name"]):
        base = next((layer for layer in layout.layers[row.name] if layer in family), None)
        models.append(
            {
                "name": row.name,
                "format": row.format,
                "partial": row.partial,
                "open": row.partial or row.tokens_in_code,
                "tokens": row.token_count,
                "reserved": row.reserved_count,
                "size": id_space(row.embedding_rows, row.vocab_size, row.max_id),
                "family": None if base is None else family[base],
                "scripts": None if base is None else pools["scripts"](tuple(layer_scripts[base].most_common())),
                "layers": [layer for layer in layout.layers[row.name] if layer in layout.reserved],
                **{name: list(dict.fromkeys(owned[name][row.name])) for name in ("ranges", "roles", "findings")},
            }
        )
    return {
        "models": models,
        "layers": {layer: layout.blocks[layer] for layer in sorted(layout.reserved)},
        "blocks": {block_id: [(t.id, t.piece, t.kind) for t in tokens] for block_id, tokens in reserved.items()},
        "conflicts": join_spans((i, i) for i in disputed_ids(reserved)),
        **{name: pool.values() for name, pool in pools.items()},
    }
