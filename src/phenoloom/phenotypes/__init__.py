"""The patient tensor, its factorization and the projection of new patients."""
