"""Data sets that ship with the program, opened as `sample:NAME`."""
