"""Labels on models."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select

from catalog.errors import UsageError
from catalog.store.schema import models, tags

PREFIX = "tag:"
_TAG = re.compile(r"[^\s*?\[\]]{1,100}")

_MODEL_ID = select(models.c.id).where(models.c.name == bindparam("name"))


def is_tag(tag: object) -> bool:
    return isinstance(tag, str) and _TAG.fullmatch(tag) is not None and tag.isprintable()


def checked_tag(text: str) -> str:
    tag = text.removeprefix(PREFIX)
    if not is_tag(tag):
        raise UsageError(f"{text!a} cannot be a tag; use up to 100 printable characters, without spaces or * ? [ ]")
    return tag


def add_tags(connection: Connection, tagged: Sequence[tuple[str, str]]) -> None:
    """`tagged` pairs a model's name with a tag."""
    if tagged:
        rows = select(models.c.id, bindparam("label", type_=tags.c.tag.type)).where(models.c.name == bindparam("name"))
        statement = insert(tags).prefix_with("OR IGNORE").from_select(["model_id", "tag"], rows)
        connection.execute(statement, [{"name": name, "label": tag} for name, tag in tagged])


def remove_tag(connection: Connection, tag: str, names: Sequence[str]) -> list[str]:
    """The models that had it."""
    statement = delete(tags).where(tags.c.tag == tag, tags.c.model_id == _MODEL_ID.scalar_subquery())
    return [name for name in names if connection.execute(statement, {"name": name}).rowcount]
