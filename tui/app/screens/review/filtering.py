"""The model list's filter, such as `n=3-5 step 930`."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from wavepick.engine.errors import WavepickError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.report.overview import select_best_ranks
from wavepick.engine.spectra.axis import Axis

FILTER_HINT = (
    "Size: n=4 or n=3-5   Kind: glm step   Wavelength: 930 or 920-940\n"
    "The best of each size and kind: best   Everything: leave it empty"
)
_NUMBER_PATTERN = r"-?\d+(?:\.\d*)?"
_SIZE_PATTERN = re.compile(r"(?:nx?|size)[=:]?(\d{1,6})(?:-(\d{1,6}))?")
_BAND_PATTERN = re.compile(rf"({_NUMBER_PATTERN})-({_NUMBER_PATTERN})")


def filter_ranks(fit: Fit, text: str) -> set[int]:
    """Return the ranks of the models that match the filter `text`.

    A model must match any size term, any kind term and every wavelength term. Raise WavepickError
    if a term is invalid or no model matches.
    """
    available_kinds = {model.kind.casefold() for model in fit.models}
    size_ranges: list[range] = []
    kinds: set[str] = set()
    wavelength_predicates: list[Callable[[Model], bool]] = []
    candidate_ranks: Sequence[int] = range(1, len(fit.models) + 1)
    for term in re.sub(r"\s*([=:])\s*", r"\1", text.casefold()).replace(",", " ").split():
        if term in available_kinds:
            kinds.add(term)
        elif term == "best":
            candidate_ranks = select_best_ranks(fit)
        elif size_match := _SIZE_PATTERN.fullmatch(term):
            size_ranges.append(range(int(size_match[1]), int(size_match[2] or size_match[1]) + 1))
        elif _find_columns(fit.data.axis, term):
            wavelength_predicates.append(_build_wavelength_predicate(term))
        else:
            kind_list = ", ".join(sorted(available_kinds))
            raise WavepickError(
                f"{term!r} is not a wavelength here, nor a kind ({kind_list}).",
                hint="Write a size as n=4.",
            )
    ranks = {
        rank
        for rank, model in ((rank, fit.models[rank - 1]) for rank in candidate_ranks)
        if (not kinds or model.kind.casefold() in kinds)
        and (not size_ranges or any(model.size in size_range for size_range in size_ranges))
        and all(predicate(model) for predicate in wavelength_predicates)
    }
    if not ranks:
        raise WavepickError("No model matches.", hint="Remove a term from the filter.")
    return ranks


def _build_wavelength_predicate(term: str) -> Callable[[Model], bool]:
    get_columns = cache(lambda axis: _find_columns(axis, term))
    return lambda model: not get_columns(model.chain.output_axis).isdisjoint(model.inputs.tolist())


def _find_columns(axis: Axis, term: str) -> set[int]:
    """Return the columns of `axis` for `term`: a label, a band, or the nearest to a number."""
    if axis.positions is None:
        return set(axis.find_columns([term]).tolist()) - {-1}
    positions = axis.positions.tolist()
    if band := _BAND_PATTERN.fullmatch(term):
        low, high = sorted(map(float, band.groups()))
        return {column for column, position in enumerate(positions) if low <= position <= high}
    if (
        re.fullmatch(_NUMBER_PATTERN, term)
        and positions[0] - 1 < (value := float(term)) < positions[-1] + 1
    ):
        return {int(abs(axis.positions - value).argmin())}
    return set()
