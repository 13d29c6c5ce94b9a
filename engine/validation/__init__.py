"""Data splits, metrics, nested validation and model selection. This package opens no file."""
