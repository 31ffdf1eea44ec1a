"""Rewrites for `infer`, `mcmc-lightweight` and `smc-nested`."""
