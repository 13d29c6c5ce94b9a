"""Domain-independent utilities."""
