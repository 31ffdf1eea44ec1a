"""Resolves names and infers types. It changes nothing in the tree: see `context.Facts`."""
