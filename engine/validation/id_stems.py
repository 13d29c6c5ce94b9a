"""Candidate groupings of rows, from the parts of their ids."""

import re
from collections.abc import Iterator, Sequence

from wavepick.engine.utils.arrays import IntArray
from wavepick.engine.validation.groups import encode_labels

_TOKEN_PATTERN = re.compile(r"\d+|[^\W\d_]+")
_MAX_TOKEN_COUNT = 12
_MAX_ID_LENGTH = 200


def iter_stem_groupings(ids: Sequence[str]) -> Iterator[IntArray]:
    """Yield each distinct grouping by a part of the ids that has at least one repeat.

    The parts are each prefix and each suffix of the tokens (runs of digits or of letters), and
    the tokens without any one of them.
    """
    normalised_ids = [name.strip().casefold()[:_MAX_ID_LENGTH] for name in ids]
    tokens = [tuple(_TOKEN_PATTERN.findall(text))[:_MAX_TOKEN_COUNT] for text in normalised_ids]
    stem_lists: list[list[tuple[str, ...]]] = []
    for token_count in range(1, max(map(len, tokens))):
        stem_lists.append([parts[:token_count] for parts in tokens])
        stem_lists.append([parts[:-token_count] for parts in tokens])
        stem_lists.append([parts[-token_count:] for parts in tokens])
        stem_lists.append([parts[: token_count - 1] + parts[token_count:] for parts in tokens])
    seen_groupings: set[bytes] = set()
    for stems in stem_lists:
        groups = encode_labels([stem or row for row, stem in enumerate(stems)])
        if groups.max() + 1 < len(ids) and groups.tobytes() not in seen_groupings:
            seen_groupings.add(groups.tobytes())
            yield groups
