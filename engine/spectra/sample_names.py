"""The name of the sample that each row is a scan of."""

from collections.abc import Sequence

from wavepick.engine.spectra.dataset import Spectra


def get_sample_names(data: Spectra, column: str | None) -> Sequence[str] | None:
    """Return the cells of `column`, which defaults to `data.group_column`.

    Return None if there is no group column, or if `column` is "none".
    """
    column = column or data.group_column
    return None if column is None or column.lower() == "none" else data.get_column(column)
