"""Preprocessing: steps that are fitted to calibration spectra, and pipelines of them."""
