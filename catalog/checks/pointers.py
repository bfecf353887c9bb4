"""Files that were never downloaded."""

from collections.abc import Iterator

from catalog.checks.check import WARNING, Check
from catalog.checks.subject import Subject
from catalog.vocabulary.model import Finding

LFS_POINTER = Check(
    "lfs-pointer",
    WARNING,
    fault="A vocabulary file is a Git LFS pointer.",
    consequence="A loader or converter that prefers this file fails with a parse error.",
    remedy="Run `git lfs pull` in the model's folder.",
    example="A repository is cloned without Git LFS, so `tokenizer.model` is three lines of text.",
)
CHECKS = (LFS_POINTER,)


def findings(subject: Subject) -> Iterator[Finding]:
    for name in subject.pointers:
        yield LFS_POINTER.finding(f"{name} is a Git LFS pointer, not the file itself", name, arguments={"file": name})
