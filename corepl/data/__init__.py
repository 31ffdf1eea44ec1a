"""Reads data files as the types that a model declares."""
