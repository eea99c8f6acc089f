"""Finds dictionary concepts in clinical notes, and what each note asserts about them."""
