"""Differentiation of closed Core."""
