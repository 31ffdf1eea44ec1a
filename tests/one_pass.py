"""Compiles models as by default, but to run one plain pass of particles instead of settling."""

import os

import corepl
from corepl import compiler
from corepl.runtime.artifact import Recipe


def compile(path, **options):
    return corepl.compile(path, **options).plain()


def compile_source(text, **options):
    return corepl.compile_source(text, **options).plain()


def build(loaded, options):
    """From a loaded program, past the cache."""
    recipe = Recipe(loaded.sources, options, os.getcwd(), main_on_disk=False)
    return corepl.Model(recipe, compiler.build(loaded, options), 0.0).plain()
