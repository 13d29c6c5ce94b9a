"""The fit file: one msgpack document that holds a whole fit. docs/fit-file.md has its layout."""

from wavepick.engine.store.fit_file import SUFFIX, is_fit_file, load, save

__all__ = ["SUFFIX", "is_fit_file", "load", "save"]
