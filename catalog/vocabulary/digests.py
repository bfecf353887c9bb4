"""The name by which shared content is found. A stored digest's input can never change without a migration."""

import hashlib

import msgspec

DIGEST_BYTES = 16


def digest_of(content: object) -> bytes:
    """The start of the SHA-256 of the content as MessagePack."""
    return hashlib.sha256(msgspec.msgpack.encode(content)).digest()[:DIGEST_BYTES]
