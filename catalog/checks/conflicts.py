"""Files, or entries of one file, that contradict each other about a token."""

from collections.abc import Iterator

from catalog.checks.check import ERROR, WARNING, Check, ids_label, quoted, runs
from catalog.checks.subject import Dispute, Subject
from catalog.vocabulary.model import Finding

ID_CONFLICT = Check(
    "id-conflict",
    ERROR,
    fault="Two files, or two entries, give one id different tokens.",
    consequence="Loaders differ on which one they keep, and move the other to a new id in silence.",
    remedy="Give the id the same token in every file, or delete the stale file.",
    example="A spare slot is renamed in `tokenizer_config.json`, and `tokenizer.json` keeps the old name.",
    sound="`added_tokens.json` restating base ids; SentencePiece files whose ids are shifted by design (XLM-R) "
    "or are not the model's (Marian).",
)
PIECE_CONFLICT = Check(
    "piece-conflict",
    ERROR,
    fault="Two files give one token different ids.",
    consequence="The id that the model sees depends on the loader, so it may read the wrong embedding row.",
    remedy="Keep the id that the weights were trained with, and correct or delete the other entry.",
    example="A left-over `added_tokens.json` puts a token one id later than `tokenizer.json` does.",
)
SPECIAL_FLAG_MISMATCH = Check(
    "special-flag-mismatch",
    WARNING,
    fault="Files disagree on whether a token is special.",
    consequence="One loader hides the token when it decodes, and another prints it or splits it.",
    remedy="Set the same `special` flag in every file.",
    example="An infill marker is special in `tokenizer.json` and not in `tokenizer_config.json`.",
    sound="A token such as `<think>` that every file calls added but not special; a user-defined SentencePiece "
    "piece, whose type says nothing either way.",
)
DUPLICATE_PIECE = Check(
    "duplicate-piece",
    WARNING,
    fault="One piece is at two ids.",
    consequence="Encoding gives only one of them, and loaders that count distinct pieces get the size wrong.",
    remedy="Rename the unused one in place; deleting its line would shift the later ids.",
    example="A `vocab.txt` lists `$` on two lines.",
    sound="A byte piece beside the letter with the same bytes.",
)
DUPLICATE_KEY = Check(
    "duplicate-key",
    WARNING,
    fault="A key is repeated in a JSON file.",
    consequence="Loaders keep the last value and drop the others in silence.",
    remedy="Remove all but the right one.",
    example='`{"<a>": 7001, "<a>": 7002}`.',
)
CHECKS = (ID_CONFLICT, PIECE_CONFLICT, SPECIAL_FLAG_MISMATCH, DUPLICATE_PIECE, DUPLICATE_KEY)


def _more(run_length: int, first: int, last: int) -> str:
    share = "all" if run_length > last - first else f"{run_length:,}"
    return f", and likewise for {share} of {ids_label(first, last)}" if first != last else ""


def _disputed(check: Check, disputes: list[Dispute]) -> Iterator[Finding]:
    for run in runs(disputes, lambda d: d.token_id, lambda d: (d.source, d.other_source, d.other_piece is None)):
        first, last = run[0], run[-1].token_id
        other = f"{first.other_source} {'also ' * (first.source == first.other_source)}"
        if check is PIECE_CONFLICT:
            against = f"{other}has it at id {first.other_id}"
        elif first.other_piece is None:
            against = f"{first.other_source}, which loaders prefer, has no token there"
        else:
            against = f"{other}has {quoted(first.other_piece)} there, which the catalog keeps"
        fact = f"{first.source} has {quoted(first.piece)} at id {first.token_id}, but {against}"
        yield check.finding(fact + _more(len(run), first.token_id, last), first.source, first.token_id, last)


def _flags(subject: Subject) -> Iterator[Finding]:
    disputed = []
    for token_id, flags in subject.disputes.flags.items():
        if len(flags) > 1:
            pairs = [(yes, no) for yes, on in flags for no, off in flags if on and not off and yes != no]
            disputed += [(token_id, min(pairs))] if pairs else []
    for run in runs(disputed, lambda entry: entry[0], lambda entry: entry[1]):
        (first, (yes, no)), last = run[0], run[-1][0]
        if token := subject.token_at(first):
            fact = (
                f"{quoted(token.piece)} (id {first}) is special in {yes} and not in {no}{_more(len(run), first, last)}"
            )
            yield SPECIAL_FLAG_MISMATCH.finding(fact, no, first, last)


def _repeats(subject: Subject) -> Iterator[Finding]:
    for run in runs(subject.repeated_pieces, lambda pair: pair[0], lambda _: None):
        (first, again), last = run[0], run[-1][0]
        if token := subject.token_at(first):
            fact = f"{subject.base_source} has {quoted(token.piece)} at id {first} and again at id {again}"
            yield DUPLICATE_PIECE.finding(fact + _more(len(run), first, last), subject.base_source, first, last)
    for source, key in subject.repeated_keys:
        yield DUPLICATE_KEY.finding(f"{source} repeats the key {key}", source)


def findings(subject: Subject) -> Iterator[Finding]:
    yield from _disputed(ID_CONFLICT, subject.disputes.ids)
    yield from _disputed(PIECE_CONFLICT, subject.disputes.pieces)
    yield from _flags(subject)
    yield from _repeats(subject)
