"""Tokens per writing system."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from catalog.records import ScriptRow
from catalog.reports.blocks import Layout, layout_of, read_blocks
from catalog.reports.selecting import named
from catalog.vocabulary.scripts import RESERVED, count_scripts
from catalog.vocabulary.tokens import Token, text_of


def scripts_of_block(tokens: list[Token]) -> Counter[str]:
    """Markers such as <|im_end|> say nothing about a model's languages, so they are counted apart."""
    return (
        Counter({RESERVED: len(tokens)})
        if tokens[0].reserved
        else count_scripts(text_of(token.data) for token in tokens)
    )


def scripts_of_layers(layout: Layout, blocks: dict[int, Counter[str]]) -> dict[int, Counter[str]]:
    layers: dict[int, Counter[str]] = {layer: Counter() for layer in layout.blocks}
    for layer, block_ids in layout.blocks.items():
        for block_id in block_ids:
            layers[layer].update(blocks[block_id])
    return layers


def scripts(connection: Connection, names: Sequence[str]) -> list[ScriptRow]:
    layout = layout_of(connection, named(connection, names))
    blocks = {block_id: scripts_of_block(tokens) for block_id, tokens in read_blocks(connection, layout.block_ids())}
    layers = scripts_of_layers(layout, blocks)
    rows = []
    for name, layer_ids in layout.layers.items():
        counts = sum((layers[layer] for layer in layer_ids), Counter[str]())
        total = counts.total()
        rows += [
            ScriptRow(name, script, n, n / total)
            for script, n in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        ]
    return rows
