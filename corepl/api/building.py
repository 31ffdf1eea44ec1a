"""From sources to an image, through the cache. The compiler is imported only when it must run."""

import os
from typing import TYPE_CHECKING

from corepl import files
from corepl.errors import CompileError, Place, Source
from corepl.options import CompileOptions
from corepl.runtime.artifact import Artifact, Recipe
from corepl.runtime.image import Image

if TYPE_CHECKING:
    from corepl.frontend import Loaded


def parsed(main: Source, test: bool = False) -> "Loaded":
    from corepl import frontend

    return frontend.load(main, test=test)


def build(main: Source, options: CompileOptions) -> tuple[list[Source], Image]:
    """The model's code, and the sources that went into it."""
    from corepl.runtime import cache

    if found := cache.find(main, options):
        return found
    loaded = parsed(main, options.test)
    from corepl import compiler

    image = compiler.build(loaded, options)
    cache.keep(loaded.sources, options, image)
    return loaded.sources, image


def image_of(found: Artifact) -> Image:
    """Its code, which is built again from its sources if it cannot run here."""
    return found.image or _build_apart(found.recipe)


def build_again(recipe: Recipe) -> Image:
    """The code for a recipe's own sources, whatever has since become of their files."""
    if recipe.folder == os.getcwd() and recipe.is_on_disk() and not recipe.changed_file():
        return build(recipe.sources[0], recipe.options)[1]
    return _build_apart(recipe)


def _build_apart(recipe: Recipe) -> Image:
    """Compiles in a copy of the model's folders, since the originals may be on another machine."""
    import tempfile

    from corepl import compiler

    with tempfile.TemporaryDirectory() as root:
        copies = {root + recipe.path_of(source): source for source in recipe.sources}
        for path, source in copies.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files.write_text(path, [source.text])
        loaded = parsed(Source(next(iter(copies)), recipe.sources[0].text), recipe.options.test)
    if {source.text for source in loaded.sources} != {source.text for source in recipe.sources}:
        raise CompileError("a file that the model includes by an absolute path differs here")
    image = compiler.build(loaded, recipe.options)

    def original(place: Place) -> Place:
        return place._replace(path=copies[place.path].path) if place.path in copies else place

    image.places = [place and original(place) for place in image.places]
    image.external_places = {name: original(at) for name, at in image.external_places.items()}
    return image
