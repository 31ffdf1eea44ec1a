"""Rewrites of closed Core that are neither delay nor pruning."""
