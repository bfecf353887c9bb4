"""The tokens that llama.cpp looks for in a text, and those that it puts around one."""

from collections.abc import Mapping

from catalog.tokenizer.definition import Definition
from catalog.tokenizer.engines.entries import AddedToken, piece_of, some_of
from catalog.tokenizer.rule import GgufRule
from catalog.vocabulary.kinds import PieceType

_MARKER_TYPES = (PieceType.CONTROL, PieceType.USER_DEFINED, PieceType.UNKNOWN)
# llama.cpp takes these for control tokens, whatever their type.
_ALWAYS = """<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> <|endoftext|>
</s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> <|tool_response>
<｜end▁of▁sentence｜> [e~[ <|ifm|im_end|> <|channel|> <|message|> <|start|> <|constrain|>"""
# It takes one of each list as well, unless the file gives that role under its new or its old name.
_UNLESS_DECLARED = {
    ("fim_pre", "prefix"): "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> "
    "<|prefix|> <|plamo:fim_prefix|>",
    ("fim_suf", "suffix"): "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> "
    "<|suffix|> <|plamo:fim_suffix|>",
    ("fim_mid", "middle"): "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> "
    "<|middle|> <|plamo:fim_middle|>",
    ("fim_pad",): "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    ("fim_rep",): "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    ("fim_sep",): "<|file_sep|> <|plamo:file_separator|>",
}
# Beside one of these, </s> is an HTML tag and no marker.
_HTML_IS_TEXT = ("<|tool_response>", '<rfl:parameter name="')
_NEVER_RSTRIP = ("<unk>", "<s>", "<|endoftext|>")
_DEFAULT_IDS = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "bert": {"unk": 100, "bos": 101, "sep": 102},
    "gpt2": {"bos": 11, "eos": 11},
    "t5": {"eos": 1, "unk": 2},
}


def markers_of(definition: Definition, rule: GgufRule, vocab: Mapping[str, int]) -> tuple[list[AddedToken], list[str]]:
    """The markers, and notes on those that llama.cpp chooses by chance."""
    ids = {i for first, last, piece_type in rule.types if piece_type in _MARKER_TYPES for i in range(first, last + 1)}
    names = _ALWAYS.split() + (["<|user|>", "<|observation|>"] if rule.pre == "flint" else [])
    ids.update(vocab[name] for name in names if name in vocab)
    notes = []
    for roles, candidates in _UNLESS_DECLARED.items():
        present = [name for name in candidates.split() if name in vocab]
        if any(role in definition.roles for role in roles):
            continue
        if len(present) == 1:
            ids.add(vocab[present[0]])
        elif plain := [name for name in present if vocab[name] not in ids]:
            notes.append(f"llama.cpp may take {some_of(plain)} for a control token; here it is plain text")
    if "</s>" in vocab and any(name in vocab for name in _HTML_IS_TEXT):
        ids.discard(vocab["</s>"])
    markers = [
        AddedToken(
            token_id,
            piece,
            lstrip=piece == rule.lstrip_piece,
            rstrip=rule.rstrip_markers and piece not in _NEVER_RSTRIP,
        )
        for piece, token_id in vocab.items()
        if token_id in ids
    ]
    return markers, notes


def role_token(definition: Definition, rule: GgufRule, role: str) -> AddedToken | None:
    """The file's token for a role, or else llama.cpp's default."""
    for token_id in (definition.roles.get(role), _DEFAULT_IDS.get(rule.model, {}).get(role)):
        if token_id is not None and (piece := piece_of(definition, token_id)) is not None:
            return AddedToken(token_id, piece)
    return None
