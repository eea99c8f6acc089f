"""Metrics, cross-validation and the papers' studies."""
