"""The workloads written by hand for other engines.

Each `with_ENGINE` module has `prepare(program, particles, data)`, which compiles one of its
functions and gives a function from a seed to log Z. All work in float64, and their filters
resample systematically when the ESS falls below half.
"""
