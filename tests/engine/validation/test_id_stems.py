"""Candidate groupings from ids."""

from wavepick.engine.validation.id_stems import iter_stem_groupings


def test_stems_ignore_case_and_separators():
    groupings = [
        grouping.tolist() for grouping in iter_stem_groupings(["A1-1", "a1_2", "B 1.1", "b1 (2)"])
    ]
    assert [0, 0, 1, 1] in groupings
