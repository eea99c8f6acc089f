"""Whole jobs: the public functions, composed from the packages below."""
