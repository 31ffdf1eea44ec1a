"""Compiles models as by default, but to run one plain pass of particles instead of settling."""

import corepl


def compile(path, **options):
    return corepl.compile(path, **options).plain()


def compile_source(text, **options):
    return corepl.compile_source(text, **options).plain()
