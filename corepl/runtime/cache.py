"""Compiled models, kept between runs. A cache that cannot be read or written only costs time."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from corepl import paths
from corepl.errors import CoreplError, Source
from corepl.options import CompileOptions
from corepl.runtime import artifact
from corepl.runtime.image import Image
from corepl.runtime.jit import host_cpu

KEPT_MODELS = 256


def _entry(main: Source, options: CompileOptions) -> Path | None:
    folder = paths.cache_folder()
    if folder is None:
        return None
    key = [paths.fingerprint(), host_cpu(), os.path.abspath(main.path), main, options]
    key.append(os.environ.get("COREPL_LANES", ""))
    return Path(folder, f"model-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.cpl")


def find(main: Source, options: CompileOptions) -> tuple[list[Source], Image] | None:
    """The sources and code of this model, if none of the files it includes has changed."""
    with suppress(CoreplError, OSError):
        if (entry := _entry(main, options)) is None:
            return None
        found = artifact.read(entry)
        if found.image and found.recipe.is_on_disk() and not found.recipe.changed_file():
            with suppress(OSError):
                entry.touch()
            return found.recipe.sources, found.image
    return None


def keep(sources: list[Source], options: CompileOptions, image: Image) -> None:
    with suppress(CoreplError, OSError):
        if (entry := _entry(sources[0], options)) is None:
            return
        artifact.write(entry, artifact.Recipe(sources, options, os.getcwd(), False), image)
        entries = sorted(entry.parent.glob("model-*.cpl"), key=os.path.getmtime)
        for unused in entries[:-KEPT_MODELS]:
            unused.unlink()
