"""Every file's role claims, resolved to tokens, and which claim is in effect for each role."""

from catalog.assemble.members import Member
from catalog.assemble.merging import MergedFiles, ignores_legacy_files
from catalog.assemble.overlay import Overlay
from catalog.checks.subject import ResolvedRole
from catalog.formats.format import ClaimSource


def resolve_roles(merged: MergedFiles) -> list[ResolvedRole]:
    overlay = merged.overlay
    ignores_legacy = ignores_legacy_files(merged.members)
    decided: set[str] = set()
    resolved = []
    for member in sorted(merged.members, key=lambda member: member.format.role_precedence):
        format = member.format
        is_ignored = ignores_legacy and format.is_legacy
        can_decide = format.claim_source is ClaimSource.TOKENIZER and not is_ignored
        overridden = set(decided) if format.roles_are_defaults else set()
        for role, token_id, piece, foreign, key in member.claims.roles.assigned:
            if token_id is None or (piece is not None and not _has_the_models_ids(member, overlay)):
                token_id = overlay.id_of(piece or "")
                if token_id is None and format.roles_need_their_piece:
                    continue
            else:
                piece = None if foreign else overlay.piece_at(token_id)
            effective = can_decide and role not in decided
            if effective:
                decided.add(role)
            claimed_by = ClaimSource.SET_ASIDE if foreign or is_ignored or role in overridden else format.claim_source
            resolved.append(ResolvedRole(role, token_id, piece, member.name, effective, claimed_by, key))
        if can_decide:
            decided |= member.claims.roles.unset
    return _without_repeats(resolved)


def _has_the_models_ids(member: Member, overlay: Overlay) -> bool:
    """False for a secondary or renumbered vocabulary, whose roles must be looked up by piece."""
    table = member.claims.tokens.table
    return table is not None and table.pieces is overlay.base.table.pieces


def _without_repeats(roles: list[ResolvedRole]) -> list[ResolvedRole]:
    """A config can make one claim at several depths. One that is checked is kept before one that is set aside."""
    kept: dict[object, ResolvedRole] = {}
    for role in sorted(roles, key=lambda role: role.claimed_by is ClaimSource.SET_ASIDE):
        token = role.piece if role.token_id is None else role.token_id
        kept.setdefault((role.role, role.source, token), role)
    return list(kept.values())
