"""Counts to an Embedding: a method is an association matrix plus a solver."""
