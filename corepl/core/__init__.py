"""Core, the one intermediate representation."""
