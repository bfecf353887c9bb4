"""Which file gives the base vocabulary, and in which order the others are laid over it."""

import logging
from dataclasses import dataclass, field

from catalog.assemble import families
from catalog.assemble.members import Group, Member
from catalog.assemble.options import Options
from catalog.assemble.overlay import Overlay, Weight
from catalog.errors import UsageError
from catalog.formats import presets
from catalog.formats.claims import Added
from catalog.vocabulary.base import Base
from catalog.vocabulary.kinds import SPECIAL_BY_TYPE
from catalog.vocabulary.model import Source
from catalog.vocabulary.spelling import LITERAL
from catalog.vocabulary.table import PieceTable

log = logging.getLogger(__name__)

# Formats that are not listed rank with vocab.json.
_BASE_RANKS = {
    "tokenizer-json": 0,
    "gguf": 1,
    "tekken": 2,
    "sentencepiece": 4,
    "tiktoken": 4,
    "llama2c": 5,
    "sentencepiece-vocab": 6,
}
_SENTENCEPIECE = ("sentencepiece", "sentencepiece-vocab")
_SPLITS_ONLY = ("marian", "m2m", "speech2text", "speech_to_text", "small100")


@dataclass
class Layers:
    overlay: Overlay
    base: Member | None
    members: list[Member]
    """With the preset, and without files that say nothing about this model's ids."""
    seconds: list[Member]
    """The base vocabularies that rank below the first."""
    family: families.Family | None
    tokens_in_code: bool = False
    properties: dict[str, str] = field(default_factory=dict)


def _bases(members: list[Member], partial: bool | None) -> list[Member]:
    tables = [member for member in members if member.claims.table is not None]
    bases = [m for m in tables if m.claims.complete and not (partial and m.claims.bare)]
    if partial is False and not bases and tables:
        return [max(tables, key=lambda member: len(member.claims.table or ()))]
    return sorted(bases, key=lambda m: (_BASE_RANKS.get(m.claims.format, 3), m.name.count("."), m.name))


def _entries(member: Member) -> list[Added]:
    table = member.claims.table
    if table is None:
        return member.claims.added or []
    types = table.types or bytes(len(table))
    return list(map(Added, table.ids, table.pieces, map(SPECIAL_BY_TYPE.get, types)))


def _only_splits_text(member: Member, base: Member, members: list[Member]) -> bool:
    """A SentencePiece file that cuts text into pieces, whose ids come from another file."""
    if member.claims.format not in _SENTENCEPIECE:
        return False
    declared = " ".join(f"{m.claims.tokenizer_class} {m.claims.model_type}" for m in members).lower()
    if member.name.endswith(".spm") or base.claims.format in ("marian", "fairseq"):
        return True
    by_map = base.claims.format == "vocab-json" and member.name == "sentencepiece.bpe.model"
    return by_map or any(name in declared for name in _SPLITS_ONLY)


def _preset(group: Group, base: Member | None, options: Options, declares_ids: bool) -> Member | None:
    digest, ranks = (base.claims.rank_digest, len(base.claims.table or ())) if base else (None, 0)
    fitting = presets.presets_fitting(digest, ranks) if digest else []
    if options.preset:
        preset = presets.preset_named(options.preset)
        if digest is None or ranks != preset.ranks:
            found = f"this one has {ranks:,}" if digest else "this model has no rank file as its base"
            raise UsageError(
                f"{group.origin}: the preset {preset.name} is for a rank file of {preset.ranks:,} tokens, "
                f"and {found}; drop or change --preset"
            )
        if preset not in fitting:
            log.warning(
                "%s: not the file that the preset %s was made for, though of its size", group.origin, preset.name
            )
    elif declares_ids or digest is None:
        return None
    elif len(fitting) == 1:
        preset = fitting[0]
        log.info("%s: applied the preset %s, the only one that fits this rank file", group.origin, preset.name)
    else:
        choice = f"add --preset with one of {', '.join(p.name for p in fitting)}" if fitting else "no preset fits it"
        log.info("%s: a rank file keeps its special tokens in code, so they are unknown; %s", group.origin, choice)
        return None
    name = f"preset:{preset.name}"
    return Member(name, preset.claims(), Source(name, "preset", None, None))


def has_decoder(members: list[Member]) -> bool:
    """`added_tokens_decoder`, even an empty one, makes loaders ignore added_tokens.json and special_tokens_map.json."""
    return any(m.claims.format == "tokenizer-config" and m.claims.added is not None for m in members)


def _lay_companions(overlay: Overlay, companions: list[Member], fixed: bool) -> None:
    overruled = has_decoder(companions)
    for member in sorted(companions, key=lambda m: m.claims.format != "tokenizer-config"):
        weight = Weight.YIELDS if fixed else Weight.REPLACES
        overlay.lay(
            _entries(member),
            member.name,
            Weight.IGNORED if overruled and member.name == "added_tokens.json" else weight,
        )


def layers_of(group: Group, options: Options) -> Layers:
    bases = _bases(group.members, options.partial)
    base, seconds = next(iter(bases), None), bases[1:]
    others = [m for m in seconds if base and not _only_splits_text(m, base, group.members)]
    companions = [m for m in group.members if not any(m is other for other in bases)]
    family = families.named_family([m.claims for m in sorted(companions, key=lambda m: m.claims.format == "config")])
    table = (base and base.claims.table) or PieceTable([], [], LITERAL)
    own_family = family if base and base.claims.format in _SENTENCEPIECE else None
    table = own_family.renumber(table) if own_family else table
    overlay = Overlay(Base.of(table), base.name if base else "tokenizer_config.json")
    layers = Layers(overlay, base, [*([base] if base else []), *companions, *others], others, family)

    if base:
        overlay.lay(base.claims.added or (), base.name, Weight.REPLACES)
    if preset := _preset(group, base, options, any(m.claims.table or m.claims.added for m in companions)):
        overlay.lay(preset.claims.added or (), preset.name, Weight.REPLACES, replaceable=True)
        layers.members.append(preset)
    _lay_companions(overlay, companions, fixed=bool(base and base.claims.format == "tokenizer-json"))
    listed = overlay.extends_base() or bool(base and base.claims.added)
    if base and own_family:
        vacant = [
            e for e in own_family.appended(table) if overlay.piece_at(e.id) is None and overlay.id_of(e.piece) is None
        ]
        overlay.lay(vacant, base.name, Weight.YIELDS)
    for member in layers.members:
        if member.claims.table:
            overlay.note_displaced(member.claims.table, member.name)

    in_code = any(m.claims.custom_tokenizer for m in companions) or bool(own_family and own_family.keeps_tokens_in_code)
    layers.tokens_in_code = base is not None and (in_code or base.claims.tokens_in_code) and not listed
    if base and base.claims.format in _SENTENCEPIECE:
        layers.properties["numbering"] = own_family.name if own_family else "sentencepiece"
    return layers


def hear_second_bases(layers: Layers) -> None:
    """Once all flags are in: a second base vocabulary can only agree with the first, or lose."""
    overlay = layers.overlay
    for member in layers.seconds:
        if (table := member.claims.table) is None:
            continue
        shift = None
        if member.claims.format in _SENTENCEPIECE:
            shift = layers.family
            if shift is None and table.pieces[:4] != overlay.base.table.pieces[:4]:
                shift = families.family_shown_by(overlay.base.table)
        table, first_id = (shift.renumber(table), len(shift.before)) if shift else (table, 0)
        overlay.compare(table, member.name, member.source.sha256, first_id)
