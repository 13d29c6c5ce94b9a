"""Exclusions from the settings and from a file."""

from dataclasses import replace

import pytest

from support.synthetic_datasets import (
    make_mixtures,
    make_partitioned_dataset,
    make_replicates,
    save_csv,
)
from wavepick.engine import read
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.fit_result import RowRole


@pytest.mark.parametrize(
    "text",
    [
        "S3,wet sample\nS12,broken\n",
        "id,reason\r\nS3,wet sample\r\n\r\n s12 ,broken\r\n",
        "Left out in May\n\nSample No.;Why\nS3;wet sample\nS12;broken\n;\n",
        "# left out\nS3 wet sample\nS12 broken\n",
        "Reason\tSample ID\nwet sample\tS3\nbroken\tS12\n",
        "S3,wet sample\nid,reason\nS12,broken\n",
        ",id,reason\n,S3,wet sample\n,S12,broken\n",
    ],
)
def test_exclusion_file_layouts_give_same_exclusions(tmp_path, text):
    (tmp_path / "out.txt").write_bytes(text.encode())
    dataset = make_partitioned_dataset(make_mixtures(), exclude_file=tmp_path / "out.txt")
    assert dataset.exclusions == {"S3": "wet sample", "S12": "broken"}
    assert dataset.get_rows(RowRole.EXCLUDED).tolist() == [3, 12]
    assert dataset.settings.exclude_file is None


@pytest.mark.parametrize("row", ["S99,typo", ",no id"])
def test_unknown_id_is_reported_with_line_number(tmp_path, row):
    (tmp_path / "out.csv").write_text(f"id,reason\nS3,wet\n{row}\n", encoding="utf-8")
    with pytest.raises(SettingsError, match=r"out\.csv, line 3: no sample has the id"):
        make_partitioned_dataset(make_mixtures(), exclude_file=tmp_path / "out.csv")


def test_id_matching_normalises_whitespace():
    data = replace(make_mixtures(), ids=tuple(f"Lot {row}" for row in range(40)))
    assert make_partitioned_dataset(data, exclude="lot\xa03").exclusions == {"Lot 3": ""}


def test_repeated_exclusion_without_reason_keeps_reason():
    dataset = make_partitioned_dataset(make_mixtures(), {"S3": "wet"}, exclude="S3,S4")
    assert dataset.exclusions == {"S3": "wet", "S4": ""}


@pytest.mark.parametrize(
    ("name", "excluded"),
    [("s3", ["S3", "S3#2"]), ("S3#1", ["S3"]), ("S3#2", ["S3#2"])],
)
def test_duplicated_id_excludes_all_its_rows(tmp_path, name, excluded):
    data = make_mixtures()
    data = read(save_csv(replace(data, ids=(*data.ids[:-1], "S3")), tmp_path / "twice.csv"))
    dataset = make_partitioned_dataset(data, exclude=name)
    assert dataset.get_ids(dataset.get_rows(RowRole.EXCLUDED)) == excluded
    assert make_partitioned_dataset(data, dataset.exclusions).exclusions == dataset.exclusions


def test_sample_name_excludes_all_its_scans():
    dataset = make_partitioned_dataset(
        make_replicates(make_mixtures(), 2), group="sample", exclude="s3"
    )
    assert dataset.get_ids(dataset.get_rows(RowRole.EXCLUDED)) == ["S3.0", "S3.1"]
