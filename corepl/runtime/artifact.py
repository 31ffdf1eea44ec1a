"""The file that holds a compiled model.

It is a signature, a SHA-256 of the rest, one line of JSON, and object code. The JSON holds the
model's source, so that the model can be built again for another CPU or version.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from corepl import files, paths
from corepl.errors import CoreplError, Place, Source
from corepl.options import CompileOptions
from corepl.runtime.image import Image

SIGNATURE = b"\x89corepl 1\r\n"
_CHECKSUM_END = len(SIGNATURE) + 32
_INCLUDE = re.compile(r'--.*|\binclude\s*"([^"]*)"')


class ArtifactError(CoreplError):
    """A compiled file cannot be used."""


@dataclass
class Recipe:
    """All that is needed to build a model. The main source is first."""

    sources: list[Source]
    options: CompileOptions
    folder: str  # against which the sources' paths resolve
    main_on_disk: bool

    def path_of(self, source: Source) -> str:
        return os.path.normpath(os.path.join(self.folder, source.path))

    def files(self) -> list[tuple[str, Source]]:
        on_disk = self.sources if self.main_on_disk else self.sources[1:]
        return [(self.path_of(source), source) for source in on_disk]

    def changed_file(self) -> str | None:
        """A source file that is still there, but no longer what was compiled."""
        for path, source in self.files():
            if os.path.isfile(path) and files.read_text(path) != source.text:
                return source.path
        return self._file_hiding_the_library()

    def _file_hiding_the_library(self) -> str | None:
        """One that has appeared beside a source, under the name of a library file it includes."""
        known = {os.path.realpath(self.path_of(source)) for source in self.sources}
        for source in self.sources:
            for name in filter(None, _INCLUDE.findall(source.text)):
                library = os.path.join(paths.STDLIB, name)
                beside = os.path.join(os.path.dirname(self.path_of(source)), name)
                if os.path.isfile(library) and os.path.isfile(beside):
                    if os.path.realpath(beside) not in {*known, os.path.realpath(library)}:
                        return str(name)
        return None

    def is_on_disk(self) -> bool:
        return all(os.path.isfile(path) for path, _ in self.files())


@dataclass
class Artifact:
    recipe: Recipe
    image: Image | None  # None if the code must not run here, and then `unfit` says why
    unfit: str = ""


def is_artifact(path: files.PathLike) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(4) == SIGNATURE[:4]
    except OSError:
        return False


def dump(recipe: Recipe, image: Image) -> bytes:
    header = {
        "compiler": paths.fingerprint(),
        "recipe": {**vars(recipe), "options": recipe.options._asdict()},
        "image": {name: value for name, value in vars(image).items() if name != "code"},
    }
    body = json.dumps(header).encode() + b"\n" + image.code
    return SIGNATURE + hashlib.sha256(body).digest() + body


def parse(content: bytes, name: str) -> Artifact:
    from corepl.runtime.jit import host_cpu

    if not content.startswith(SIGNATURE):
        raise ArtifactError(
            f"{name}: this is not a model compiled by this corepl; compile it again"
        )
    body = content[_CHECKSUM_END:]
    if hashlib.sha256(body).digest() != content[len(SIGNATURE) : _CHECKSUM_END]:
        raise ArtifactError(f"{name}: the file is damaged (wrong checksum); compile it again")
    line, _, code = body.partition(b"\n")
    try:
        header = json.loads(line)
        recipe = _recipe(header["recipe"])
        if header["compiler"] != paths.fingerprint():
            return Artifact(recipe, None, "it was built by another version of corepl")
        image = _image(header["image"], code)
    except (ValueError, TypeError, KeyError):
        problem = "it was built by another version of corepl; compile it again"
        raise ArtifactError(f"{name}: {problem}") from None
    if image.cpu != host_cpu():
        return Artifact(recipe, None, "it was built for another CPU")
    return Artifact(recipe, image)


def _recipe(entry: dict[str, Any]) -> Recipe:
    sources = [Source(*source) for source in entry["sources"]]
    return Recipe(**{**entry, "sources": sources, "options": CompileOptions(**entry["options"])})


def _image(entry: dict[str, Any], code: bytes) -> Image:
    image = Image(code=code, **entry)
    image.places = [place and Place(*place) for place in entry["places"]]
    image.sites = [place and Place(*place) for place in entry["sites"]]
    image.external_places = {name: Place(*at) for name, at in entry["external_places"].items()}
    return image


def write(path: files.PathLike, recipe: Recipe, image: Image) -> None:
    files.write_bytes(path, dump(recipe, image))


def read(path: files.PathLike) -> Artifact:
    return parse(files.read_bytes(path), os.fspath(path))
