"""How a model's reserved ids agree with an entry's, and how they depart from them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from catalog.known.entry import Entry
from catalog.vocabulary.kinds import CONVERTER_PADDING
from catalog.vocabulary.tokens import PLACEHOLDER, Token


class Departure(NamedTuple):
    noun: str
    verb: str
    weight: int
    """Fine-tunes add tokens and rename spare slots all the time, but seldom undo a token that has a meaning."""


RENAMED = Departure("spare slot", "renamed", 1)
ADDED = Departure("token", "added", 1)
TAKEN = Departure("ordinary id", "reserved", 1)
REPLACED = Departure("token", "replaced", 2)
MISSING = Departure("token", "missing", 2)


def is_padding(token: Token) -> bool:
    """Named as a converter names the rows of an embedding that have no token."""
    return token.kind == PLACEHOLDER and CONVERTER_PADDING.fullmatch(token.piece) is not None


@dataclass(frozen=True)
class Agreement:
    entry: Entry
    same: list[Token]
    """The entry's tokens that the model has at the same ids."""
    departures: Counter[Departure]
    unlisted: int
    """How many of the entry's ids a partial model says nothing about."""

    @classmethod
    def between(
        cls, entry: Entry, reserved: Mapping[int, Token], ordinary: Mapping[int, Token], *, closed: bool
    ) -> "Agreement":
        """`reserved` and `ordinary` are the model's tokens by id. If it is `closed`, an id in neither has no token."""
        expected = {token.id: token for token in entry.tokens() if token.id is not None}
        same, unlisted = [], 0
        departures: Counter[Departure] = Counter()
        for token_id, token in expected.items():
            # Formats differ in what they flag, so the same token may be ordinary in the model.
            own = reserved.get(token_id) or ordinary.get(token_id)
            if own and (own.piece == token.piece or own.data == token.data):
                same.append(token)
            elif own and not is_padding(own):
                departures[RENAMED if token.kind == PLACEHOLDER else REPLACED] += 1
            elif closed:
                departures[MISSING] += 1
            else:
                unlisted += 1
        last_id = max(expected, default=-1)
        for token_id in reserved.keys() - expected.keys():
            if is_padding(reserved[token_id]):
                continue
            if any(first <= token_id <= last for first, last in entry.ordinary):
                departures[TAKEN] += 1
            # Below its last id, a partial source may have left out what the model lists.
            elif entry.complete or token_id > last_id:
                departures[ADDED] += 1
        return cls(entry, same, departures, unlisted)

    @property
    def distance(self) -> int:
        return sum(departure.weight * count for departure, count in self.departures.items())

    @property
    def wording(self) -> str:
        """Such as `, with 2 spare slots renamed and 1 token added`. Empty if nothing departs."""
        phrases = [
            f"{count:,} {departure.noun}{'' if count == 1 else 's'} {departure.verb}"
            for departure in (RENAMED, ADDED, TAKEN, REPLACED, MISSING)
            if (count := self.departures[departure])
        ]
        if len(phrases) > 1:
            return f", with {', '.join(phrases[:-1])} and {phrases[-1]}"
        return f", with {phrases[0]}" if phrases else ""
