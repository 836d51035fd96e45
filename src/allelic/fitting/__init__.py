"""Maximisers that know no genetics: iteration to convergence, Newton's method and the simplex."""
