"""Every file's role claims, resolved to tokens, and the one that is in effect."""

from catalog.assemble.layering import Layers, has_decoder
from catalog.assemble.members import Member
from catalog.checks.subject import Claim, Voice

_VOICES = {"config": Voice.CONFIG, "generation-config": Voice.GENERATION}
_PRECEDENCE = {"special-tokens-map": 0, "tokenizer-config": 1, "generation-config": 3, "config": 4}


def resolve_roles(layers: Layers) -> list[Claim]:
    overlay = layers.overlay
    overruled = has_decoder(layers.members)
    decided: set[str] = set()
    claims = []
    for member in sorted(layers.members, key=lambda m: _PRECEDENCE.get(m.claims.format, 2)):
        speaker = _VOICES.get(member.claims.format, Voice.TOKENIZER)
        decides = speaker is Voice.TOKENIZER and not (overruled and member.claims.format == "special-tokens-map")
        overridden = set(decided) if member.claims.format in ("sentencepiece", "tekken", "preset") else set()
        for role, token_id, piece, foreign in member.claims.roles:
            if token_id is None or (piece is not None and _is_renumbered(member, layers)):
                token_id = overlay.id_of(piece or "")
                if token_id is None and member.claims.format == "sentencepiece":
                    continue
            else:
                piece = None if foreign else overlay.piece_at(token_id)
            effective = decides and role not in decided
            decided |= {role} if effective else set()
            voice = Voice.SET_ASIDE if foreign or role in overridden else speaker
            claims.append(Claim(role, token_id, piece, member.name, effective, voice))
        decided |= member.claims.unset_roles if decides else set()
    first_of_each: dict[object, Claim] = {}
    for claim in sorted(claims, key=lambda claim: claim.voice is Voice.SET_ASIDE):
        first_of_each.setdefault(
            (claim.role, claim.source, claim.piece if claim.token_id is None else claim.token_id), claim
        )
    return list(first_of_each.values())


def _is_renumbered(member: Member, layers: Layers) -> bool:
    """Its own ids may not be the model's, so its pieces are looked up."""
    return member.claims.table is None or member.claims.table.pieces is not layers.overlay.base.table.pieces
