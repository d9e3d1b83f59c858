"""The master loop, the worker loop and what joins them. Only this package imports mpi4py."""
