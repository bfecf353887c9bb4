"""Merges as they are stored, and as a vocabulary implies them."""

from collections.abc import Container, Iterable, Sequence

import msgspec

from catalog.tokenizer.settings import Blob

# JSON writes this character as it is, and byte-level pieces never hold it.
_BETWEEN = "\x7f"


def merges_of_parts(merges: Sequence[str | Sequence[str]]) -> Blob:
    parts = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    return Blob.of_json(parts)


def merges_of_lines(lines: Sequence[str]) -> Blob:
    """From merges written as `left right`."""
    joined = _BETWEEN.join(lines)
    if joined.count(_BETWEEN) != len(lines) - 1:
        return merges_of_parts(lines)
    # Editing one long string is several times quicker than making a list for each merge.
    quoted = msgspec.json.encode(joined).decode()
    return Blob.of("[[" + quoted.replace(" ", '","').replace(_BETWEEN, '"],["') + "]]")


def parse_merges(text: str) -> list[tuple[str, ...]]:
    return msgspec.json.decode(text, type=list[tuple[str, ...]])


def broken_merge(merges: Iterable[Sequence[str]], pieces: Container[str], prefix: str = "") -> str | None:
    """What is wrong with the first merge that cannot be applied. `prefix` marks a piece that continues a word."""
    for rank, parts in enumerate(merges):
        if len(parts) != 2:
            fault = f"has {len(parts)} part(s), not two"
        else:
            needed = (*parts, parts[0] + parts[1][len(prefix) :])
            missing = next((piece for piece in needed if piece not in pieces), None)
            if missing is None:
                continue
            fault = f"needs the piece {missing[:60]!r}, which the vocabulary lacks"
        return f"the merge of rank {rank}, {[part[:60] for part in parts[:5]]}, {fault}; correct or remove that merge"
    return None


def implied_merges(pieces: Sequence[str]) -> list[tuple[str, str]]:
    """Every way to make a piece from two others, for pieces given in order of priority."""
    known = set(pieces)
    return [
        (piece[:cut], piece[cut:])
        for piece in pieces
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]
