"""The first bytes by which archives, compressed files and pickles are known."""

import re
import tarfile

_SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "7-Zip": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    # A pickle's third byte is never zero. That of a llama2.c file with these first two always is.
    "pickle": rb"\x80[\x02-\x05][^\x00]",
}


def _is_tar(start: bytes) -> bool:
    """The oldest kind has no signature, but each header has a checksum."""
    try:
        tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def packing_of(start: bytes) -> str | None:
    if _is_tar(start):
        return "tar"
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)
