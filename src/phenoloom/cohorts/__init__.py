"""Prediction times, labels and splits by person."""
