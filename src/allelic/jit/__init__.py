"""The one place that touches the internals of Numba and of the C libraries."""
