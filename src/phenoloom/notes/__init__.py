"""Clinical notes to concept events."""
