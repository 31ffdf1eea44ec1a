"""Closed Core to LLVM IR, written as text."""

from corepl.backend.program import Lowered, lower

__all__ = ["Lowered", "lower"]
