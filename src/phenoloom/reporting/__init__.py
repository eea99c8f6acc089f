"""HTML and figures from finished results. Nothing here fits a model."""
