"""Fuzzes a network reader: any bytes give a valid network or a printable, located DataError.

    pip install atheris
    python tests/fuzz/networks.py bif -max_total_time=180

The format is bif, net, uai, xml or xdsl. Further options go to libFuzzer.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["corepl.networks"]):
    from corepl.errors import DataError
    from corepl.networks import Network, definition, files
    from corepl.networks.formats import uai

SEEDS = Path(__file__).parent.parent / "networks" / "files"


def check(path, data):
    try:
        network = Network(files.parse_definition(path, data))
    except DataError as error:
        assert error.place is not None
        # An excerpt keeps its tabs, to line up with the underline.
        assert str(error).replace("\n", "").replace("\t", "").isprintable()
        return
    for table in network.tables:
        values = table.values.reshape([network.sizes[variable] for variable in table.scope])
        assert np.isfinite(values).all() and (values >= 0).all()
        assert not table.conditional or np.allclose(values.sum(axis=-1), 1)
    hidden = [variable for variable, size in enumerate(network.sizes) if size > 1]
    assert sorted(network.join_tree.elimination_order()) == hidden


def main():
    program, suffix, *options = sys.argv
    # Inputs just under the real limits would take up all the time.
    definition.MOST_ENTRIES = uai.MOST_STATES = 2000
    with tempfile.TemporaryDirectory() as corpus:
        for seed in SEEDS.glob(f"*.{suffix}"):
            shutil.copy(seed, corpus)
        path = Path(f"input.{suffix}")
        atheris.Setup([program, corpus, "-timeout=10", *options], lambda data: check(path, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
