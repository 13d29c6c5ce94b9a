"""The exact subset search: arrays in, arrays out. docs/search.md explains the method."""
