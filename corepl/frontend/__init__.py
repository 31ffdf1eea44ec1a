"""From source files to open Core: includes, checking and desugaring."""

from corepl.frontend.deep import deep_call
from corepl.frontend.loader import Loaded, check_library, load
from corepl.frontend.units import library

__all__ = ["Loaded", "check_library", "deep_call", "library", "load"]
