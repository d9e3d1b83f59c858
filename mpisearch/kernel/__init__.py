"""The compiled sequential search. Only this package imports Numba."""
