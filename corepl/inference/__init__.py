"""The policy of inference: what to run, how much, and when to stop.

The kernels and estimators themselves are CorePPL, in `stdlib/internal/inference/`.
"""
