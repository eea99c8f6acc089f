"""Code spelling, roll-ups and names."""
