"""Results in the layout that ArviZ reads, which has no weights."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corepl import files
from corepl.extras import MissingExtra, require
from corepl.results.estimates import Estimates
from corepl.results.parts import ROOT
from corepl.results.quantiles import systematic
from corepl.results.samples import Samples
from corepl.runtime.layouts import is_tuple
from corepl.version import __version__


def require_netcdf() -> None:
    for module in "h5netcdf", "h5py":
        require(module, "arviz")
    version = require("xarray", "arviz").__version__
    # Older ones cannot write a tree to memory.
    if [int(part) for part in version.split(".")[:2]] < [2025, 8]:
        raise MissingExtra.of("arviz", f"a .nc file needs xarray 2025.8 or later, not {version}")


def _equally_weighted(result: Estimates, draws: int | None) -> Samples:
    """The samples, resampled. Copies stay side by side, so that ArviZ sees them as correlated."""
    pool, chains = result.pool, len(result.runs)
    if not len(pool.words):
        return pool
    if result.is_mcmc:
        chains -= pool.counts.count(0)
    draws = draws or max(pool.counts)
    chosen = systematic(pool.weights, chains * draws)
    log_weights = np.full(len(chosen), -math.log(len(chosen)))
    return Samples(pool.layouts, pool.type_index, pool.words[chosen], log_weights, [draws] * chains)


def _variables(samples: Samples) -> dict[str, NDArray[Any]]:
    """ArviZ's variables: an array for numbers of one shape, and NaN where a part is absent."""
    found: dict[str, NDArray[Any]] = {}
    whole = samples.array(samples.type_index, samples.words)
    pending = [] if whole is None else [(ROOT, whole)]
    for name, array in pending:
        if array.dtype.names:
            bare = name == ROOT and array.ndim == 1
            bare = bare and not is_tuple(samples.layouts[samples.type_index])
            pending += [(f if bare else f"{name}.{f}", array[f]) for f in array.dtype.names]
        elif array.dtype != object:
            found[name] = array
    covered = set(found)
    for part in samples.parts():
        if part.is_number and re.sub(r"\[\d+\]", "", part.path) not in covered:
            found[part.path] = np.full(len(samples.words), math.nan)
            found[part.path][slice(None) if part.rows is None else part.rows] = part.values
    return found


def _data_tree(result: Estimates, draws: int | None) -> Any:
    xarray = require("xarray", "arviz")
    samples = _equally_weighted(result, draws)
    shape = len(samples.counts), samples.counts[0]
    variables = {}
    coordinates = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    for path, array in _variables(samples).items():
        name = (f"{ROOT}.{path}" if path in ("chain", "draw") else path).replace("/", "_")
        if array.dtype == bool:  # ArviZ 1 cannot summarise these
            array = array.astype(np.int64)
        inner = {f"{name}_dim_{axis}": np.arange(n) for axis, n in enumerate(array.shape[1:])}
        variables[name] = ("chain", "draw", *inner), array.reshape(*shape, *array.shape[1:])
        coordinates.update(inner)
    attributes: dict[str, Any] = {
        "inference_library": "corepl",
        "inference_library_version": __version__,
        "method": result.method,
        "seed": result.seed,
    }
    groups = {}
    if result.log_z is not None:
        attributes["log_z"] = result.log_z
        log_zs = {"log_marginal_likelihood": ("chain", [run.log_z for run in result.runs])}
        groups["sample_stats"] = xarray.Dataset(log_zs, {"chain": coordinates["chain"]})
    groups["posterior"] = xarray.Dataset(variables, coordinates, attributes)
    return xarray.DataTree.from_dict(groups)


def to_arviz(result: Estimates, draws: int | None) -> Any:
    arviz = require("arviz", "arviz")
    tree = _data_tree(result, draws)
    # From version 1, ArviZ works on the tree itself.
    return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree


def write_netcdf(result: Estimates, path: files.PathLike) -> None:
    require_netcdf()
    # HDF5 does not survive a full disk, so it writes to memory.
    content = _data_tree(result, None).to_netcdf(engine="h5netcdf")
    files.write_bytes(path, content)
