"""One model's claims become one vocabulary, with its roles, properties and findings."""

import logging

from catalog.assemble.layering import Layers, hear_second_bases, layers_of
from catalog.assemble.members import Group, Member
from catalog.assemble.model import Model
from catalog.assemble.options import Options
from catalog.assemble.roles import resolve_roles
from catalog.checks.registry import run_checks
from catalog.checks.rendering import Renderer
from catalog.checks.subject import Claim, Subject, Voice
from catalog.formats.claims import setting_digest, text_digest
from catalog.tokenizer.settings import Tokenizer
from catalog.vocabulary import limits
from catalog.vocabulary.kinds import Usage
from catalog.vocabulary.model import Role, Source, id_space
from catalog.vocabulary.ranges import Span, gaps, join_spans
from catalog.vocabulary.tokens import Token

log = logging.getLogger(__name__)
_DELIMITER = "word_delimiter"


def _templates(members: list[Member]) -> tuple[dict[str, str], str | None]:
    """The chat templates by name, and the file of the one that is used by default."""
    having = [member for member in members if member.claims.templates]
    # .jinja files replace the config's template, and only processors read chat_template.json.
    chosen = [m for m in having if m.name.endswith(".jinja")] or sorted(
        having, key=lambda m: m.name == "chat_template.json"
    )[:1]
    templates = {name: source for member in chosen for name, source in member.claims.templates.items()}
    source = next((m.name for m in chosen if "default" in m.claims.templates), chosen[0].name if chosen else None)
    return templates, source


def _properties(layers: Layers, templates: dict[str, str]) -> dict[str, str]:
    properties = {"spelling": str(layers.overlay.base.spelling)} | layers.properties
    properties |= layers.base.claims.properties if layers.base else {}
    for member in layers.members:
        if member.claims.format == "tokenizer-config" or (
            member.claims.format == "merges" and "algorithm" not in properties
        ):
            properties |= member.claims.properties
    if templates:
        only_default = list(templates) == ["default"]
        properties["chat_template_digest"] = (
            text_digest(templates["default"]) if only_default else setting_digest(templates)
        )
    return properties


def _sizes(group: Group) -> tuple[int | None, int | None, str | None]:
    """The configured size, the embedding's rows, and the file that gives whichever counts."""
    rows = {count: member.name for member in group.members for count in member.claims.embedding_rows}
    size, source = None, None
    for member in reversed(group.members):
        claims = member.claims
        if declared := (group.part == "target" and claims.target_vocab_size) or claims.vocab_size:
            size, source = declared, member.name
    if len(rows) > 1:
        log.info("%s: its embeddings differ in rows (%s), so the rows are unknown", group.origin, sorted(rows))
    return (size, *rows.popitem()) if len(rows) == 1 else (size, None, source)


def _resolve_names(layers: Layers) -> dict[str, bool | None]:
    """Flag the named tokens that have ids. The names that have none are returned."""
    overlay = layers.overlay
    unresolved: dict[str, bool | None] = {}
    for member in layers.members:
        for name, special in member.claims.names.items():
            if (token_id := overlay.id_of(name)) is not None:
                overlay.flag(token_id, member.name, special)
            else:
                unresolved[name] = unresolved.get(name) or special
                overlay.disputes.names.append((name, member.name))
    return unresolved


def _tokens(
    layers: Layers, names: dict[str, bool | None], claims: list[Claim], usage: str
) -> tuple[dict[int, Token], list[Token]]:
    """The tokens that differ from the base, by id, and those that have no id."""
    overlay, base = layers.overlay, layers.overlay.base
    own = [
        c
        for c in claims
        if c.role != _DELIMITER and (c.voice is Voice.TOKENIZER or (c.voice is Voice.SET_ASIDE and c.piece))
    ]
    edits = overlay.edits({claim.token_id for claim in own if claim.token_id is not None}, usage)
    for claim in claims:
        # A CTC vocabulary spells the space as its word delimiter.
        if claim.role == _DELIMITER and claim.effective and claim.token_id is not None:
            token = edits.get(claim.token_id) or base.token(claim.token_id)
            edits |= {claim.token_id: token._replace(data=b" ")} if token and not token.reserved else {}
    with_roles = {claim.piece for claim in own if claim.token_id is None and claim.piece}
    nameless = [
        base.added_token(
            None, name, Usage(special=names.get(name), has_role=name in with_roles, in_template=name in usage)
        )
        for name in {*names, *with_roles}
    ]
    return edits, nameless


def _unintended_holes(layers: Layers, spans: list[Span]) -> list[Span]:
    if not spans or (layers.base and layers.base.claims.gaps_intended):
        return []
    table = layers.overlay.base.table
    # Code that adds special tokens to a rank file spaces them as it likes.
    return gaps(spans, table.ids[-1] if layers.base and layers.base.claims.tokens_in_code else spans[-1][1])


def _renumbered_from(layers: Layers) -> int | None:
    """The tokenizers library ignores declared added ids, and counts on from the number of base entries."""
    if not layers.base or layers.base.claims.format != "tokenizer-json":
        return None
    table = layers.overlay.base.table
    new = [entry.id for entry in layers.base.claims.added or () if entry.piece not in table.id_by_piece]
    return next((declared for counted, declared in enumerate(new, len(table)) if declared != counted), None)


def _format(layers: Layers) -> str:
    def listed(member: Member) -> tuple[int, int]:
        claims = member.claims
        return len(claims.table or claims.added or ()), len(claims.names) + sum(
            bool(role.piece) for role in claims.roles
        )

    return (layers.base or max(layers.members, key=listed)).claims.format


def assemble(group: Group, options: Options, renderer: Renderer) -> Model:
    layers = layers_of(group, options)
    overlay, base = layers.overlay, layers.overlay.base
    names = _resolve_names(layers)
    hear_second_bases(layers)
    claims = resolve_roles(layers)

    templates, template_source = _templates(group.members)
    variables = {f"{claim.role}_token": claim.piece for claim in claims if claim.effective and claim.piece}
    rendering = (
        renderer.render(templates.get("default") or next(iter(templates.values())), variables) if templates else None
    )
    edits, nameless = _tokens(
        layers, names, claims, "\n".join([*templates.values(), rendering.text] if rendering else ())
    )

    partial = layers.base is None if options.partial is None else options.partial
    in_code = layers.tokens_in_code and not partial
    if in_code and nameless:
        log.info(
            "%s: %d token(s) are named without an id, which only the model's code gives", group.origin, len(nameless)
        )
    nameless = nameless if partial else []
    vocabulary = base.vocabulary(edits, nameless)
    limits.check_count(vocabulary.token_count)

    def token_at(token_id: int) -> Token | None:
        return edits.get(token_id) or base.token(token_id)

    def token_named(piece: str) -> Token | None:
        token_id = overlay.id_of(piece)
        return next((t for t in nameless if t.piece == piece), None) if token_id is None else token_at(token_id)

    closed = not partial and not in_code
    spans = join_spans((r.first_id, r.last_id) for r in vocabulary.ranges)
    vocab_size, rows, size_source = _sizes(group)
    subject = Subject(
        token_at=token_at,
        token_named=token_named,
        reserved=[token for token in (*(base.reserved | edits).values(), *nameless) if token.reserved]
        if rendering
        else [],
        spans=spans,
        base_source=layers.base.name if layers.base else None,
        closed=closed,
        holes=_unintended_holes(layers, spans) if closed else [],
        renumbered_from=_renumbered_from(layers),
        vocab_size=vocab_size,
        embedding_rows=rows,
        size_source=size_source,
        claims=claims,
        stop_strings=[stop for member in group.members for stop in member.claims.stop_strings],
        disputes=overlay.disputes,
        repeated_pieces=[pair for pair in base.repeats if all(map(overlay.is_from_base, pair))],
        repeated_keys=[(member.name, key) for member in group.members for key in member.claims.repeated_keys],
        pointers=[file.name for file in group.pointers],
        template=rendering,
        template_source=template_source,
    )
    size = id_space(rows, vocab_size, vocabulary.max_id)
    sources = [member.source for member in (*group.members, *layers.members)]
    sources += [Source(file.origin, "lfs-pointer", file.size or None, None) for file in group.pointers]
    return Model(
        format=_format(layers),
        tokenizer=Tokenizer(vocabulary, _properties(layers, templates)),
        partial=partial,
        tokens_in_code=in_code,
        vocab_size=vocab_size,
        embedding_rows=rows,
        unassigned=gaps(spans, size) if closed else [],
        roles=[Role(*claim[:5]) for claim in claims],
        sources=list(dict.fromkeys(sources)),
        findings=run_checks(subject),
    )
