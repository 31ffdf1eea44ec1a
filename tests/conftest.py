"""Fixtures for all tests: a cache of their own, and the command line."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from corepl.cli.main import main
from corepl.runtime import session

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def pytest_configure(config):
    """Parallel workers inherit the variable, so they share one cache."""
    # A shell's background job ignores Ctrl-C, and the tests of it would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("COREPL_CHECK", "1")
    if "COREPL_CACHE" not in os.environ:
        folder = os.environ["COREPL_CACHE"] = tempfile.mkdtemp(prefix="corepl-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def write(tmp_path, monkeypatch):
    """`write(name, text)` makes a file in an empty working folder, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8", newline="")
        return name

    return write_file


@pytest.fixture
def cli(write, capfd, monkeypatch):
    """`cli("run", path, "--json")` runs the command in this process, and gives an `Outcome`."""
    monkeypatch.setenv("COREPL_DEBUG", "1")

    def command(*arguments):
        capfd.readouterr()
        return Outcome(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return command


@pytest.fixture
def small_heap(monkeypatch):
    """`small_heap(megabytes)` makes a run on one thread fail if it keeps more than that."""
    return lambda megabytes: monkeypatch.setattr(
        session, "memory_limit", lambda: 4 * megabytes << 20
    )
