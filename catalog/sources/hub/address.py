"""`hf://org/name[@rev][/path]`, and the names that its models take."""

from dataclasses import dataclass, replace

from catalog.errors import SourceError
from catalog.sources.files import Folder

SCHEME = "hf://"
# The Hub still answers to names such as gpt2, from before it had owners. Its client parses only names with one.
_STAND_IN_OWNER = "no-owner/"


@dataclass(frozen=True)
class HubAddress:
    repository: str
    revision: str | None = None
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> "HubAddress":
        from huggingface_hub import parse_hf_uri

        body = text.removeprefix(SCHEME).rstrip("/")
        owner = "" if "/" in body.partition("@")[0] else _STAND_IN_OWNER
        try:
            uri = parse_hf_uri(f"{SCHEME}{owner}{body}")
        except ValueError:
            raise SourceError(f"{text}: not a Hub address; write hf://org/name[@revision][/path]") from None
        if uri.type != "model":
            raise SourceError(f"{text}: this is a {uri.type}, not a model; write hf://org/name[@revision][/path]")
        return cls(uri.id.removeprefix(owner), uri.revision, uri.path_in_repo)

    def __str__(self) -> str:
        return f"{SCHEME}{self.repository}{self._at_revision}/{self.path}".rstrip("/")

    @property
    def _at_revision(self) -> str:
        return f"@{self.revision}" if self.revision else ""

    def child(self, path: str) -> "HubAddress":
        return replace(self, path=f"{self.path}/{path}".strip("/"))

    def folder(self, commit: str) -> Folder:
        """This address as a folder, without its files."""
        path = f"{self.repository}/{self.path}".rstrip("/")
        return Folder(str(self), path + self._at_revision, prefix=f"{path}/", suffix=self._at_revision, revision=commit)
