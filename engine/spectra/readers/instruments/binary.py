"""Bounds-checked access to the fields of a binary file."""

import struct
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

import numpy as np

from wavepick.engine.spectra.readers.instruments.traces import build_truncation_error
from wavepick.engine.utils.arrays import FloatArray


@dataclass
class BinaryCursor:
    """A sequential reader of `data`, the content of the file `name`.

    A read past the end raises DataError before anything is allocated.
    """

    name: str
    data: bytes
    byte_order: str = "<"
    offset: int = 0

    def seek(self, offset: int) -> Self:
        """Move to the absolute `offset`, and return this cursor."""
        self.offset = offset
        return self

    def advance(self, size: int) -> int:
        """Move forward by `size` bytes, and return the previous offset."""
        start = self.offset
        self.offset += size
        if self.offset > len(self.data):
            raise build_truncation_error(self.name, len(self.data))
        return start

    def read_fields(self, struct_format: str, size: int = 0) -> tuple[Any, ...]:
        """Return the fields of `struct_format`, in a record of `size` bytes if that is given."""
        layout = self.byte_order + struct_format
        return struct.unpack_from(layout, self.data, self.advance(size or struct.calcsize(layout)))

    def read_array(self, type_code: str, count: int) -> FloatArray:
        """Return `count` numbers of the NumPy type `type_code`, converted to float64."""
        dtype = np.dtype(self.byte_order + type_code)
        start = self.advance(count * dtype.itemsize)
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value like any other
            return np.frombuffer(self.data, dtype, count, start).astype(np.float64)


def decode_c_string(raw: bytes, encoding: str = "cp1252") -> str:
    """Return the text before the first NUL in `raw`."""
    return raw.partition(b"\0")[0].decode(encoding, "replace").strip()


def format_timestamp(year: int, month: int, day: int, hour: int, minute: int) -> str:
    """Return the time in ISO order, or an empty string if `year` or `month` is 0."""
    return f"{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}" if year and month else ""


def format_epoch_seconds(epoch: datetime, seconds: int) -> str:
    """Return the time `seconds` after `epoch`, or an empty string if it is 0 or out of range."""
    if not 0 < seconds < (datetime.max - epoch).total_seconds():
        return ""
    return (epoch + timedelta(seconds=seconds)).isoformat(" ")
