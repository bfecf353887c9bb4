"""chat_template.jinja, and the named templates beside it."""

from catalog.formats.claims import Claims, SettingClaims
from catalog.formats.document import Document
from catalog.formats.format import Content, Format
from catalog.formats.text.encoding import require_unicode


def _read(document: Document) -> Claims:
    require_unicode(document.text)
    folder, _, file = document.name.rpartition("/")
    # transformers reads the file in text mode, so CRLF reaches it as LF.
    source = document.text.replace("\r\n", "\n")
    name = file.removesuffix(".jinja") if folder else "default"
    return Claims(settings=SettingClaims(templates={name: source} if source else {}))


FORMAT = Format(
    "chat-template", Content.BYTES, lambda document: document.name.endswith(".jinja"), _read, declares_settings=True
)
