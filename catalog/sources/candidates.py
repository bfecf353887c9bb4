"""Which files of a folder are worth reading, and what a model of one file is called."""

from catalog.sources import names
from catalog.sources.files import File, Folder


def is_candidate(file: File) -> bool:
    """By its name alone. A remote file is not fetched just to see what it is."""
    name = file.name
    if names.is_macos_metadata(name) and not file.given:
        return False
    if file.given or names.is_companion(name) or names.is_weights(name) or names.is_base(name):
        return True
    return not names.is_never_vocabulary(name) and (not file.remote or names.hints_at_vocabulary(name))


def own_name(folder: Folder, file_name: str, *, with_extension: bool = False) -> str:
    """For a file that is a model of its own."""
    stem = file_name if with_extension else names.stem_of(file_name)
    generic = folder.loose and stem in ("tokenizer", "vocab")
    return folder.name if generic else f"{folder.prefix}{stem}{folder.suffix}"
