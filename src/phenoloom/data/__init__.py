"""Frozen value types that the other packages exchange, and the one way they are saved."""
