"""Diagnostics as tables and charts: `catalogue` for a model, `exploration` for spectra."""
