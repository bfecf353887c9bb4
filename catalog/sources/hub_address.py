"""`hf://org/name[@rev][/path]`, and the names that its models take."""

import re
from dataclasses import dataclass, replace
from urllib.parse import unquote

from catalog.errors import SourceError
from catalog.sources.files import Folder

SCHEME = "hf://"
_ADDRESS = re.compile(r"hf://([\w.-]+(?:/[\w.-]+)?)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(.*))?")


@dataclass(frozen=True)
class HubAddress:
    repository: str
    revision: str | None = None
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> "HubAddress":
        found = _ADDRESS.fullmatch(text)
        if found is None:
            raise SourceError(f"{text}: not a Hub address; write hf://org/name[@revision][/path]")
        return cls(found[1], found[2] and unquote(found[2]), (found[3] or "").strip("/"))

    def __str__(self) -> str:
        return f"{SCHEME}{self.repository}{self._at}/{self.path}".rstrip("/")

    @property
    def _at(self) -> str:
        return f"@{self.revision}" if self.revision else ""

    def child(self, path: str) -> "HubAddress":
        return replace(self, path=f"{self.path}/{path}".strip("/"))

    def folder(self, commit: str) -> Folder:
        """This address as a folder, without its files."""
        path = f"{self.repository}/{self.path}".rstrip("/")
        return Folder(str(self), path + self._at, prefix=f"{path}/", suffix=self._at, revision=commit)
