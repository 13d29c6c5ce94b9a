"""Size limits on input."""

from wavepick.engine.errors import DataError

MAX_SPECTRA = 1_000_000
MAX_COLUMNS = 200_000
MAX_VALUES = 500_000_000
MAX_TEXT_BYTES = 10 * 10**9
MAX_BINARY_BYTES = 2 * 10**9


def check_shape(name: str, spectrum_count: int, column_count: int) -> None:
    """Raise DataError if the input `name` has too many spectra, columns or values."""
    for count, max_count, noun in (
        (spectrum_count, MAX_SPECTRA, "spectra"),
        (column_count, MAX_COLUMNS, "columns"),
        (spectrum_count * column_count, MAX_VALUES, "values"),
    ):
        if count > max_count:
            raise DataError(
                f"{name} holds more than {max_count:,} {noun}, the limit.", hint="Split it."
            )


def check_file_size(name: str, size: int, max_bytes: int) -> None:
    """Raise DataError if `size`, in bytes, exceeds `max_bytes`."""
    if size > max_bytes:
        raise DataError(
            f"{name} is larger than {max_bytes / 1e9:g} GB, the limit.", hint="Split it."
        )
