"""The machinery of a simulation study, which `try_design` and the book's studies share.

`cases` gives each replication its random numbers, `stages` runs a batch of them, `tables` keeps
their populations and samples on disk, `engines` keeps Stan's results apart, `census` finds the
truth, and `performance` measures bias, error and coverage.
"""
