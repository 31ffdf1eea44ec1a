"""The version of corepl."""

__version__ = "0.1.0"
