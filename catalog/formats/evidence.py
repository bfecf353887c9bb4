"""Whether a file that a scan came across is worth reading, from its first bytes.

A label map or a table of scores has the shape of a vocabulary, so shape alone is not enough.
"""

import re

from catalog.formats import registry
from catalog.formats.document import Document
from catalog.formats.text.encoding import decode_start

_TOKEN = r"(?:<[^\s<>]{1,60}>|\[[A-Za-z/][^\s\[\]]{0,60}\]|(?:Ġ|▁|\\u0120|\\u2581|\#\#)\w{1,40})"
_SEPARATOR = r"(?:[ \t]*+[:=,;|][ \t]*+|[ \t]++)"
# In order: `token id`, `id token`, keys of known files, Keras's class, ESPnet's first rows, a printed tokenizer,
# a rank file's first row, RWKV's first row, an array of tokens, and the header of a table.
_EVIDENCE = re.compile(
    rf"""
      (?:^|[\s{{,|])["'`]?{_TOKEN}["'`]?{_SEPARATOR}-?\d+(?:\.\d+)?[ \t]*(?:[,}}|;\t\r]|$)
    | (?:^|[{{,|])[ \t]*["']?\d+["']?{_SEPARATOR}["'`]?{_TOKEN}["'`]?[ \t]*(?:[,}}|;\t\r]|$)
    | "(?:added_tokens|added_tokens_decoder|additional_special_tokens|phoneme_id_map|token_bytes)"\s*:
    | "(?:bos|eos|unk|pad)_token"\s*:
    | "class_name\\?":\ ?\\?"Tokenizer\\?"
    | \A<blank>\r?\n<unk>\r?$
    | \d:\ AddedToken\(
    | \A[A-Za-z0-9+/]{{2}}==\ 0\r?$
    | \A1\ '\\x00'\ 1\r?$
    | \A\s*\[\s*"{_TOKEN}"\s*,
    | ^\W{{0,3}}(?i:(?:token.?)?id\W{{1,5}}(?:token|piece)|(?:token|piece)\W{{1,5}}(?:token.?)?id)\b\W*$
    """,
    re.VERBOSE | re.MULTILINE,
)
_QUICK_BYTES = 2**14


def looks_like_tokens(document: Document) -> bool:
    if any(format.has_signature and format.recognize(document) for format in registry.FORMATS.values()):
        return True
    return _EVIDENCE.search(decode_start(document.head[:_QUICK_BYTES])) is not None
