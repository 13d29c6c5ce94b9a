"""The members of the ensemble for an axis."""

from collections.abc import Sequence
from typing import NamedTuple

MIN_WINDOW = 5
MAX_WINDOW = 21
MIN_SNV_COLUMN_COUNT = 8
"""With fewer columns, the mean and the scale that snv removes are too much of the signal."""


class MemberSpec(NamedTuple):
    """chain: preprocessing steps, such as `snv+sg:11:2:1`.

    is_multiscale: whether the chain's output is split into scales.
    has_prediction_score: whether the linear prediction is a score of the Matern kernel. It
    captures a curved response, but it has seen y and can overfit, so only some members have it.
    """

    chain: str
    is_multiscale: bool = False
    has_prediction_score: bool = False


def list_members(segment_lengths: Sequence[int] | None) -> tuple[MemberSpec, ...]:
    """Return the members whose chains apply to the axis.

    The first is the pilot of the noise model. It has no preprocessing, which could hide the
    signal, and no prediction score, which could fit a wrong reference.

    segment_lengths: the column count of each contiguous segment, or None for named descriptors.
    """
    if segment_lengths is None:
        return MemberSpec("none"), MemberSpec("none", has_prediction_score=True)
    column_count = sum(segment_lengths)
    window = min(max(round(column_count**0.5), MIN_WINDOW) | 1, MAX_WINDOW)
    window = min(window, (min(segment_lengths) - 1) | 1)
    slope = f"sg:{window}:2:1"
    members = [
        MemberSpec("none", is_multiscale=True),
        MemberSpec("none", has_prediction_score=True),
        MemberSpec(slope),
        MemberSpec("snv", has_prediction_score=True),
        MemberSpec(f"snv+{slope}", is_multiscale=True),
        MemberSpec(f"{slope}+snv", has_prediction_score=True),
        MemberSpec(f"sg:{window}:2:2+snv"),
    ]
    if window < MIN_WINDOW:
        # The scale filters accept segments of any length, and replace the derivatives.
        members = [member for member in members if "sg" not in member.chain]
        members.append(MemberSpec("snv", is_multiscale=True))
    if column_count < MIN_SNV_COLUMN_COUNT:
        members = [member for member in members if "snv" not in member.chain]
    return tuple(members)
