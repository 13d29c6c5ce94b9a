"""The spectra data set and its readers."""
