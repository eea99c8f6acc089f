"""Synthetic patients with known structure."""
