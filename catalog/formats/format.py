"""What the catalog knows about a file format: how to read it, and how its claims count against other files'."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from catalog.formats.claims import Claims
from catalog.formats.document import Document


class Content(Enum):
    """What a format's reader is given. Formats are tried in this order."""

    HEADER = auto()
    """The start of a file that may be too large to load."""
    BYTES = auto()
    """The whole file, just as it is."""
    JSON = auto()
    """A JSON value, once any pasted wrapping is removed."""
    ROWS = auto()
    """Lines that each have the same shape, once any pasted wrapping is removed."""
    LINES = auto()
    """One token a line. Any text fits that, so it is the last resort."""


class ClaimSource(Enum):
    """The kind of file that gives a token a role."""

    TOKENIZER = auto()
    CONFIG = auto()
    GENERATION = auto()
    SET_ASIDE = auto()
    """The claim is overridden by design, or is about another id space. It is stored, but never checked."""


@dataclass(frozen=True, eq=False)
class Format:
    """The first four fields are enough for a format that holds a base vocabulary and nothing else."""

    name: str
    """What `--as` and `models.format` call it."""
    content: Content
    recognize: Callable[[Document], bool]
    read: Callable[[Document], Claims]

    # Reading.
    read_fast: Callable[[Document], Claims | None] | None = None
    """A shortcut for well-formed files, tried before anything else. It returns None to decline."""
    caches_own_work: bool = False
    """The reader keeps its costly part in `document.memo`, so its whole result is not kept there too."""
    ids_are_positions: bool = False
    """A token's id is its position in the file, so one stray line would shift the rest."""
    has_signature: bool = False
    """Its first bytes prove that it holds tokens, so a scan reads it under any name."""
    has_text_form: bool = False
    """A JSON format whose reader also takes plain text."""

    # Which files make one model.
    self_contained: bool = False
    """One file holds the whole model, so it needs no companions and may declare a size without tokens."""
    joins_under_any_name: bool = False
    """It belongs to the model in its folder, even under an unusual name."""
    one_per_model: bool = False
    """Loaders read only the file with the usual name, so a second one is a left-over copy."""

    # Which file gives the ids.
    base_rank: int = 3
    """Of several base vocabularies in one model, the lowest rank is used and the others are compared with it."""
    keeps_its_ids: bool = False
    """As a base, it loses no id to a companion's added token."""
    recounts_added_ids: bool = False
    """Its library ignores the declared ids of added tokens, and counts on from the size of the base."""
    sentencepiece_ids: bool = False
    """Its ids are SentencePiece's own, which some tokenizer classes renumber or ignore."""
    splitter_files: str = ""
    """As a base: a glob of the SentencePiece files beside it that only split text, and give no ids."""

    # Which file gives the roles and settings.
    role_precedence: int = 2
    """Of several files that name one role, the lowest number decides."""
    claim_source: ClaimSource = ClaimSource.TOKENIZER
    roles_are_defaults: bool = False
    """Another file may override its roles, and that is no conflict."""
    roles_need_their_piece: bool = False
    """If the model's vocabulary lacks a role's piece, the role is dropped instead of reported."""
    is_main_config: bool = False
    """Its properties override the base's, and its added tokens come before other companions'."""
    is_legacy: bool = False
    """Loaders ignore it when the main config lists added tokens."""
    adds_properties: bool = False
    """Its properties are ones that no other format has."""
    properties_are_fallback: bool = False
    """Its properties count only if no other file names the algorithm."""

    # Comparing stored models.
    declares_settings: bool = False
    """It can hold roles or a chat template, so a missing one is a real difference, not a limit of the format."""
    read_by_llama_cpp: bool = False
    """llama.cpp loads it as it is: its tokens are already padded, and llama.cpp's defaults fill missing keys."""
    llama_cpp_type: str | None = None
    """llama.cpp's name for the vocabulary type, if the format alone settles it."""

    def claims_of(self, document: Document) -> Claims:
        """What the reader returns, with the format's name and any flaws of its JSON filled in."""
        claims = self.read(document)
        repeated_keys = (*claims.repeated_keys, *document.repeated_keys)
        name = claims.format or self.name
        return replace(claims, format=name, repeated_keys=repeated_keys, bare_constants=document.bare_constants)
