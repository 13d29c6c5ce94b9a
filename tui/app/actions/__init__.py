"""Actions that several screens offer."""
