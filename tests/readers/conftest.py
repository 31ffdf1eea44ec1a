"""Shows what a model would see of files and Python values."""

import dataclasses
from pathlib import Path

import pytest

from corepl.data import binding
from corepl.runtime.decode import decode

import one_pass

DECLARATIONS = """
include "phylo/tree.mc"
include "phylo/alignment.mc"
type Shape
con Dot : () -> Shape
con Circle : {radius : Float} -> Shape
type Chain
con End : () -> Chain
con Link : Chain -> Chain

external flow : [Float]
external flips : [Bool]
external volumes : [{volume : Float}]
external counts : [Option Int]
external rows : [{year : Int, meanVolume : Float}]
external sites : [{site : String, wet : Bool, cases : Option Int}]
external columns : {year : [Int], meanVolume : [Float]}
external pairs : [(Int, Float)]
external matrix : [[Float]]
external shapes : [Shape]
external chain : Chain
external tree : Tree
external forest : [Tree]
external alignment : Alignment
external protein : [{name : String, sites : String}]
external states : [{name : String, sites : [String]}]
external ys : [Int]
external names : [String]
external labelled : [(String, Float)]
mexpr ()
"""


@pytest.fixture(scope="session")
def bound():
    """Gives what the model would see of some of its data."""
    whole = one_pass.compile_source(DECLARATIONS).image

    def round_trip(**data):
        image = dataclasses.replace(whole, externals={n: whole.externals[n] for n in data})
        encoded = binding.bind(binding.gather(data, image), image)
        values = [
            decode(image.layouts, image.externals[name], encoded[name].words.ctypes.data)
            for name in data
        ]
        return values[0] if len(values) == 1 else values

    return round_trip


@pytest.fixture
def read(bound, write):
    def read_text(name, text, suffix="txt", part=""):
        return bound(**{name: Path(write(f"file.{suffix}", text) + part)})

    return read_text
