"""The texts in a file: the file as one text, or each line of a `.jsonl` file."""

import io
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from catalog.errors import FormatError, SourceError, UsageError
from catalog.sources.files import printable_path

MAX_BYTES_TO_HOLD = 16 * 2**20
"""Of the texts that `encode` and `diff` keep in memory, and of one line of a `.jsonl` file."""
LONGEST_UNCUT = 10**6

_UNDECODED = re.compile("[\ud800-\udfff]")
# A tokenizer's working memory is over a hundred times the text's.
_CHARACTERS_AT_ONCE = 10**6
_PART_CHARACTERS = 250_000
# Tokens seldom reach from the end of a line into a line that starts with no white space.
_LAST_CUT = (re.compile(r".*\n(?=\S)", re.DOTALL), re.compile(r".*\n", re.DOTALL), re.compile(r".*\S(?= )", re.DOTALL))


class Text(NamedTuple):
    line: int
    """Where it starts in its file, from 1."""
    text: str


def require_unicode(text: str, where: str, first_line: int = 1) -> str:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        column = found.start() - text.rfind("\n", 0, found.start())
        raise FormatError(f"{where}: line {line}, character {column} is not UTF-8; save the text as UTF-8")
    return text


def in_batches(texts: Iterable[Text]) -> Iterator[list[Text]]:
    batch: list[Text] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text.text) + 20
        if size >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def json_fault(error: Exception) -> str:
    return f"{error.msg} at character {error.colno}" if isinstance(error, json.JSONDecodeError) else "past a limit"


def _cut_point(text: str) -> int:
    cuts = (pattern.match(text, 0, _PART_CHARACTERS) for pattern in _LAST_CUT)
    return next((found.end() for found in cuts if found), _PART_CHARACTERS)


class TextFile(ExitStack):
    """`-` is standard input. It can be read several times, even if it is a pipe."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = printable_path(name)
        self.is_json_lines = name.lower().endswith((".jsonl", ".ndjson"))
        self.was_cut = False
        with self._explained():
            stream: BinaryIO = sys.stdin.buffer if name == "-" else self.enter_context(Path(name).open("rb"))  # noqa: SIM115
            if name == "-" or not stream.seekable():
                copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(stream, copy)
                stream = copy
            self._stream, self.size = stream, stream.seek(0, io.SEEK_END)

    @property
    def position(self) -> int:
        """About how many bytes have been read."""
        return self._stream.tell()

    def whole(self) -> str:
        if self.size > MAX_BYTES_TO_HOLD:
            raise UsageError(
                f"{self.name}: it is {self.size:,} bytes, past the limit of 16 MiB; "
                "give a part of it, or use `catalog count`, which takes any size"
            )
        with self._decoded() as stream:
            return require_unicode(stream.read(), self.name)

    def parts(self) -> Iterator[Text]:
        """The texts one by one, with each that is past 1 MB cut at line ends."""
        if self.is_json_lines:
            for line, text in self.json_lines():
                if len(text) <= LONGEST_UNCUT:
                    yield Text(line, text)
                else:
                    yield from (Text(line, part.text) for part in self._cut(io.StringIO(text, newline="")))
        elif self.size <= LONGEST_UNCUT:
            yield Text(1, self.whole())
        else:
            with self._decoded() as stream:
                yield from self._cut(stream)

    def _cut(self, stream: TextIO) -> Iterator[Text]:
        self.was_cut = True
        line, rest = 1, ""
        while rest := rest + stream.read(_PART_CHARACTERS + 1 - len(rest)):
            at = _cut_point(rest) if len(rest) > _PART_CHARACTERS else len(rest)
            part, rest = rest[:at], rest[at:]
            yield Text(line, require_unicode(part, self.name, line))
            line += part.count("\n")

    def json_lines(self) -> Iterator[Text]:
        with self._decoded() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_BYTES_TO_HOLD + 1), ""), 1):
                if len(line) > MAX_BYTES_TO_HOLD:
                    raise FormatError(f"{self.name}: line {number} is past the limit of 16 MiB; split that text")
                if not line.isspace():
                    yield Text(number, self._text_of(require_unicode(line, self.name, number), number))

    def _text_of(self, line: str, number: int) -> str:
        where = f"{self.name}: line {number}"
        try:
            value: Any = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{where} is not JSON ({json_fault(error)}); correct or remove it") from None
        text = value.get("text") if isinstance(value, dict) else value
        if not isinstance(text, str):
            keys = f" (its keys are {', '.join(list(value)[:8])})" if isinstance(value, dict) and value else ""
            raise FormatError(f"{where} is neither a string nor an object with a string as `text`{keys}; correct it")
        if not text.isascii() and _UNDECODED.search(text):
            raise FormatError(f"{where} has an escape for half of a character; restore its other half")
        return text

    @contextmanager
    def _decoded(self) -> Iterator[TextIO]:
        with self._explained():
            self._stream.seek(0)
            encoding = json.detect_encoding(self._stream.read(4))
            self._stream.seek(0)
            # Line ends are part of the text, so they are kept as they are.
            stream = io.TextIOWrapper(self._stream, encoding, "surrogateescape", newline="\n")
            try:
                yield stream
            except UnicodeError:
                raise FormatError(f"{self.name}: its {encoding.upper()} text is broken; save it as UTF-8") from None
            finally:
                if not self._stream.closed:
                    stream.detach()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SourceError(f"{self.name}: cannot be read ({error.strerror}); check the path") from None


def read_texts(name: str) -> list[Text]:
    with TextFile(name) as file:
        whole = file.whole()
        return list(file.json_lines()) if file.is_json_lines else [Text(1, whole)]
