"""A transfer refuses standards whose ids do not match their samples."""

from dataclasses import replace

import numpy as np
import pytest

from support.synthetic_datasets import make_mixtures, run_fast_fit
from wavepick.engine import WavepickError, transfer


def test_files_in_different_row_orders_are_not_paired_by_row_number():
    primary = replace(make_mixtures(30), ids=tuple(map(str, range(1, 31))))
    secondary = replace(primary, values=1.1 * primary.values + 0.2, columns={})
    result = run_fast_fit(primary, nested=0)
    assert transfer(result, primary, secondary).transfer
    shuffled = replace(secondary, values=np.random.default_rng(0).permutation(secondary.values))
    with pytest.raises(WavepickError, match="no more than any others"):
        transfer(result, primary, shuffled)
