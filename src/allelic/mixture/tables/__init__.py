"""Count tables in, and their calls out."""
