"""Events to Counts, on one machine or on Spark."""
