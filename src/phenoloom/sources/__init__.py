"""Readers that turn an extract into Events."""
