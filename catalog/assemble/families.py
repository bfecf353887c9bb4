"""Tokenizer classes that renumber a SentencePiece file. The file itself cannot reveal the shift."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog.formats.claims import Added, LoaderClaims
from catalog.vocabulary import limits
from catalog.vocabulary.kinds import PieceType
from catalog.vocabulary.table import PieceTable
from catalog.vocabulary.table_cache import TableCache

_MBART = """ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM
ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN"""
_MBART_50 = f"""{_MBART} af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF
pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI"""
_FAIRSEQ = ("<s>", "<pad>", "</s>", "<unk>")
_T5_SENTINELS = 100


@dataclass(frozen=True)
class Family:
    name: str
    before: tuple[str, ...] = ()
    """The tokens that take the first ids."""
    dropped: int = 0
    """How many of the file's first pieces those replace."""
    after: tuple[str, ...] = ()
    """The tokens that follow the file's last piece."""
    keeps_tokens_in_code: bool = False

    def renumber(self, table: PieceTable) -> PieceTable:
        """The table with the ids that this family's class gives it."""
        if not self.before:
            return table
        return _RENUMBERED.get(table, self, lambda: self._shifted(table))

    def _shifted(self, table: PieceTable) -> PieceTable:
        pieces, shift = [*self.before, *table.pieces[self.dropped :]], len(self.before) - self.dropped
        kept_types = (table.types or bytes(len(table)))[self.dropped :]
        types = [PieceType.CONTROL] * len(self.before) + list(kept_types)
        exact = {token_id + shift: data for token_id, data in table.exact_bytes.items() if token_id >= self.dropped}
        return PieceTable(range(len(pieces)), pieces, table.spelling, types, exact, table.marks_special)

    def appended(self, table: PieceTable) -> list[Added]:
        """The tokens that the class puts after a table that is already renumbered."""
        return [Added(token_id, piece, True) for token_id, piece in enumerate(self.after, len(table))]


_RENUMBERED = TableCache[Family, PieceTable]()
_XLM_R = Family("xlm-roberta", _FAIRSEQ, 3, ("<mask>",))
_CAMEMBERT = Family("camembert", ("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED"), 1, ("<mask>",))
_FAMILIES = {
    "xlmroberta": _XLM_R,
    "xlmrobertaxl": _XLM_R,
    "mbart": Family("mbart", _FAIRSEQ, 3, (*_MBART.split(), "<mask>")),
    "mbart50": Family("mbart-50", _FAIRSEQ, 3, (*_MBART_50.split(), "<mask>")),
    # Its language codes depend on the version of transformers, so only a companion file can give them.
    "nllb": Family("nllb", _FAIRSEQ, 3, keeps_tokens_in_code=True),
    "xglm": Family("xglm", _FAIRSEQ, 3, tuple(f"<madeupword{n}>" for n in range(7))),
    "camembert": _CAMEMBERT,
    "pegasus": Family("pegasus", ("<pad>", "</s>", "<mask_1>", "<mask_2>", *(f"<unk_{n}>" for n in range(2, 103))), 2),
}


def named_family(loaders: Sequence[LoaderClaims]) -> Family | None:
    """The family that `tokenizer_class`, or else `model_type`, names."""
    declared = [loader.tokenizer_class for loader in loaders] + [loader.model_type for loader in loaders]
    name = next(filter(None, declared), "").lower()
    name = name.removesuffix("fast").removesuffix("tokenizer").replace("-", "").replace("_", "")
    if name != "t5":
        return _FAMILIES.get(name)
    count = next((loader.extra_ids for loader in loaders if loader.extra_ids is not None), _T5_SENTINELS)
    limits.check_count(count)
    return Family("t5", after=tuple(f"<extra_id_{n}>" for n in reversed(range(count))))


def family_shown_by(table: PieceTable) -> Family | None:
    """The family whose first tokens a renumbered vocabulary begins with."""
    return next((f for f in _FAMILIES.values() if tuple(table.pieces[:4]) == f.before[:4]), None)
