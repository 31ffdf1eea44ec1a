"""Compiled models, kept between runs. A cache that cannot be read or written only costs time."""

import hashlib
import json
import os
from contextlib import suppress

from corepl import paths
from corepl.errors import CoreplError, Source
from corepl.options import CompileOptions
from corepl.runtime import artifact
from corepl.runtime.image import Image
from corepl.runtime.jit import host_cpu

KEPT_MODELS = 256


def _name(main: Source, options: CompileOptions) -> str:
    key = [paths.fingerprint(), host_cpu(), os.path.abspath(main.path), main, options]
    key.append(os.environ.get("COREPL_LANES", ""))
    return f"model-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}"


def find(main: Source, options: CompileOptions) -> tuple[list[Source], Image] | None:
    """The sources and code of this model, if none of the files it includes has changed."""
    if os.environ.get("COREPL_TIMES") or os.environ.get("COREPL_DUMP"):
        return None  # there would be no passes to watch
    name = _name(main, options)
    content = paths.read_cache(name)
    if content is None:
        return None
    with suppress(CoreplError):
        found = artifact.parse(content, name)
        if found.image and found.recipe.is_on_disk() and not found.recipe.changed_file():
            return found.recipe.sources, found.image
    return None


def keep(sources: list[Source], options: CompileOptions, image: Image) -> None:
    recipe = artifact.Recipe(sources, options, os.getcwd(), main_on_disk=False)
    paths.write_cache(_name(sources[0], options), artifact.dump(recipe, image))
    paths.trim_cache("model-", KEPT_MODELS)
