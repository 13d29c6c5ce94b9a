"""Tasks that run outside the UI thread."""
