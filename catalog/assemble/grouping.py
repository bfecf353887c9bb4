"""Which files of a folder make which models."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from catalog.assemble.members import Failure, Group, Member, MemberReader, failure_of
from catalog.assemble.options import Options
from catalog.errors import CatalogError, FormatError, LfsPointerError, UsageError
from catalog.formats.claims import SizeClaims, TokenClaims
from catalog.sources import names
from catalog.sources.candidates import is_candidate, own_name
from catalog.sources.files import File, Folder

log = logging.getLogger(__name__)
_SPLITTERS = {"source.spm", "target.spm"}


def _is_conventional(name: str) -> bool:
    return names.is_base(name) or names.is_companion(name)


def _is_model(member: Member) -> bool:
    """A GGUF file can declare a size and no tokens."""
    return member.claims.lists_tokens or (member.format.self_contained and bool(member.claims.sizes.vocab_size))


def _bases(members: list[Member]) -> list[Member]:
    """Beside any other base, Marian's source.spm and target.spm only cut text, and give no ids."""
    bases = [member for member in members if member.claims.is_base]
    return [member for member in bases if member.name not in _SPLITTERS] or bases


def _side(member: Member, members: list[Member]) -> str | None:
    """Which half of a translation model a base vocabulary is, if the model has two."""
    if side := names.side_of(member.name):
        return side
    bases = {other.name for other in _bases(members)}
    if bases == _SPLITTERS:
        return names.stem_of(member.name)
    return "source" if "target_vocab.json" in bases else None


class _Grouping:
    """Files with conventional names share one model. The others are read one by one, and soon let go."""

    def __init__(self, folder: Folder, options: Options, reader: MemberReader) -> None:
        self.folder, self.reader = folder, reader
        self.joined = folder.single or bool(options.name)
        self.files = [file for file in folder.files if is_candidate(file)]
        self.shared: list[Member] = []
        self.pointers: list[tuple[File, CatalogError]] = []
        self.errors: list[tuple[File, CatalogError]] = []

    def groups(self) -> Iterator[Group | Failure]:
        present = {file.name for file in self.files}
        for file in self.folder.files:
            if not is_candidate(file):
                log.debug("%s: passed over by its name", file.origin)
        others = []
        for file in self.files:
            if _is_conventional(file.name) or names.side_of(file.name):
                self._share(file)
            elif file.name.endswith(".vocab") and f"{names.stem_of(file.name)}.model" in present:
                log.debug("%s: passed over: it only lists the pieces of the .model beside it", file.origin)
            elif not names.is_weights(file.name):
                others.append(file)
        if self.joined:
            for file in others:
                self._share(file)
        else:
            yield from self._models_of_their_own(others)
        yield from self._shared_models()

    def _share(self, file: File) -> None:
        try:
            member = self.reader.read(file, alone=len(self.files) == 1)
            self.shared += [member] if member else []
        except LfsPointerError as error:
            self.pointers.append((file, error))
        except CatalogError as error:
            self.errors.append((file, error))

    def _has_base(self) -> bool:
        return any(m.claims.is_base and m.name not in _SPLITTERS for m in self.shared) or any(
            names.is_base(file.name) for file, _ in self.errors
        )

    def _is_left_over(self, member: Member) -> bool:
        """A copy such as tokenizer_config_old.json."""
        settings = member.format.one_per_model
        return settings and not member.given and any(m.claims.format == member.claims.format for m in self.shared)

    def _models_of_their_own(self, files: list[File]) -> Iterator[Group | Failure]:
        stems = Counter(names.stem_of(file.name) for file in files if file.given or not file.name.endswith(".bin"))
        # The first base waits: if it proves to be the only one, it is the folder's model.
        waiting: tuple[File, Member | CatalogError] | None = None
        bases = int(self._has_base())
        for file in files:
            outcome: Member | CatalogError | None
            try:
                outcome = self.reader.read(file, alone=True)
            except CatalogError as error:
                outcome = error
            if outcome is None:
                continue
            if isinstance(outcome, Member) and not _is_model(outcome):
                self.shared += [outcome] if file.given or outcome.format.joins_under_any_name else []
                continue
            if isinstance(outcome, Member) and self._is_left_over(outcome):
                log.info("%s: passed over: loaders read only the file of the usual name beside it", file.origin)
                continue
            if isinstance(outcome, LfsPointerError) and self._has_base():
                self.pointers.append((file, outcome))
                continue
            if isinstance(outcome, Member):
                is_base = outcome.claims.is_base and not outcome.format.self_contained
            else:
                is_base = names.hints_at_vocabulary(file.name)
            bases += is_base
            if is_base and bases == 1:
                waiting = (file, outcome)
                continue
            if waiting and bases > 1:
                yield from self._own(*waiting, stems)
                waiting = None
            yield from self._own(file, outcome, stems)
        if waiting and isinstance(waiting[1], Member):
            self.shared.append(waiting[1])
        elif waiting and isinstance(waiting[1], CatalogError):
            self.errors.append((waiting[0], waiting[1]))

    def _own(self, file: File, outcome: Member | CatalogError, stems: Counter[str]) -> Iterator[Group | Failure]:
        # Namesakes such as a.json and a.csv keep their extensions.
        name = own_name(self.folder, file.name, with_extension=stems[names.stem_of(file.name)] > 1)
        if isinstance(outcome, Member):
            yield from _languages(Group(name, file.origin, [outcome], revision=self.folder.revision))
        else:
            yield failure_of(name, [outcome])

    def _identity(self) -> tuple[str, str]:
        """The name and the origin of the shared model."""
        folder = self.folder
        read = [
            (m.name, m.source.path) for m in sorted(self.shared, key=lambda m: (not m.claims.is_base, not _is_model(m)))
        ]
        files = read + [(file.name, file.origin) for file, _ in self.errors + self.pointers]
        if folder.single or not files:
            return folder.name, folder.origin
        name, origin = files[0]
        generic = _is_conventional(name) or names.side_of(name) is not None
        if not folder.loose:
            return folder.name, origin if names.is_gguf(name) else folder.origin
        if generic and len(files) > 1:
            origin = origin.rpartition("/")[0] or origin
        return folder.name if generic or self.joined else own_name(folder, name), origin

    def _faults(self) -> list[CatalogError]:
        """A broken config.json matters only where it belongs to a model."""
        usable = any(member.claims.is_base for member in self.shared)
        faults = self.errors + ([] if usable else self.pointers)
        if not any(map(_is_model, self.shared)):
            faults = [(f, e) for f, e in faults if f.given or f.name not in ("config.json", "generation_config.json")]
        return [error for _, error in faults]

    def _shared_models(self) -> Iterator[Group | Failure]:
        name, origin = self._identity()
        if faults := self._faults():
            yield failure_of(name, faults)
            return
        weights = [file for file in self.files if names.is_weights(file.name)]
        given = [m.source.path for m in self.shared if m.given] + [file.origin for file in weights if file.given]
        is_model = any(map(_is_model, self.shared))
        if not is_model and not given:
            return
        try:
            self._refuse_two_bases()
            members = self.shared + self.reader.read_weights(weights)
            if not is_model:
                raise FormatError(
                    f"{given[0]}: it lists no tokens; give the model's folder, or its vocabulary file too"
                )
        except CatalogError as error:
            yield failure_of(name, [error])
            return
        pointers = [file for file, _ in self.pointers]
        for side in _sides(Group(name, origin, members, pointers, revision=self.folder.revision)):
            yield from _languages(side)

    def _refuse_two_bases(self) -> None:
        places: dict[str, str] = {}
        for member in _bases(self.shared):
            path = member.source.path
            together = _is_conventional(member.name) or names.side_of(member.name)
            places.setdefault(path.rpartition("/")[0] if together else path, path)
        if self.joined and len(places) > 1:
            first, second, *_ = places.values()
            raise UsageError(
                f"{first} and {second} are two base vocabularies, so one name cannot join them; ingest each alone"
            )


def _sides(group: Group) -> Iterator[Group]:
    sides = {member.name: _side(member, group.members) for member in _bases(group.members)}
    for side in dict.fromkeys(sides.values()) or [None]:
        yield replace(group, members=[m for m in group.members if sides.get(m.name, side) == side], part=side or "")


def _languages(group: Group) -> Iterator[Group]:
    """One model per language of a nested vocab.json. The other files describe only the selected one."""
    nested = next((member for member in group.members if member.claims.tokens.languages), None)
    if nested is None:
        yield group
        return
    selected = next(filter(None, (member.claims.loader.language for member in group.members)), None)
    for language, table in nested.claims.tokens.languages.items():
        members = [replace(nested, claims=replace(nested.claims, tokens=TokenClaims(table)))]
        for member in group.members:
            claims = member.claims
            if language != selected and len(nested.claims.tokens.languages) > 1:
                by_piece = [role for role in claims.roles.assigned if role.token_id is None]
                claims = replace(
                    claims,
                    tokens=replace(claims.tokens, table=None, added=None),
                    roles=replace(claims.roles, assigned=by_piece),
                    sizes=SizeClaims(),
                )
            members += [] if member is nested else [replace(member, claims=claims)]
        yield replace(group, members=members, part=language)


def groups_in(folder: Folder, options: Options, reader: MemberReader) -> Iterator[Group | Failure]:
    if folder.error:
        return iter([Failure(folder.name, folder.error)])
    return _Grouping(folder, options, reader).groups()
