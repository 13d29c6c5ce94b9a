"""stored_names.json is the file format: add new names to it, and never change or remove one."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from support.fit_factories import make_fit
from wavepick.engine import save
from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.preprocessing.snv import Snv
from wavepick.engine.settings import Options, define_setting
from wavepick.engine.store.codec import build_codec
from wavepick.engine.store.schema import RecordSchema, get_stored_attributes
from wavepick.engine.workflows.checkpoint import CHECKPOINT_SCHEMA


class OldOptions(Options):
    keep: int = define_setting(1, "Main", "")


class NewOptions(Options):
    keep_count: int = define_setting(1, "Main", "")


@dataclass(frozen=True)
class OldRecord:
    low: float
    high: float
    options: OldOptions


@dataclass(frozen=True)
class NewRecord:
    options: NewOptions
    high: float
    minimum: float


OLD_SCHEMA = {
    OldRecord: RecordSchema("Range", "low high options"),
    OldOptions: RecordSchema("Options", "keep"),
}
NEW_SCHEMA = {
    NewRecord: RecordSchema("Range", "low high options", renamed={"low": "minimum"}),
    NewOptions: RecordSchema("Options", "keep", renamed={"keep": "keep_count"}),
}


def test_stored_names_are_unchanged():
    expected = json.loads(Path(__file__).with_name("stored_names.json").read_bytes())
    actual = {
        record.name: " ".join(get_stored_attributes(record_type, CHECKPOINT_SCHEMA))
        for record_type, record in CHECKPOINT_SCHEMA.items()
    }
    assert len(actual) == len(CHECKPOINT_SCHEMA)
    assert actual == expected


def test_stored_role_numbers_are_unchanged():
    roles = [RowRole.CALIBRATION, RowRole.TEST, RowRole.EXCLUDED, RowRole.EXCLUDED_TEST]
    assert [*roles, RowRole.NO_REFERENCE, RowRole.OUT_OF_RANGE] == [0, 1, 2, 3, 4, 5]


def test_renaming_and_reordering_change_nothing_on_disk():
    old_records = [OldRecord(1.0, 2.0, OldOptions(keep=7)), None]
    new_records = [NewRecord(NewOptions(keep_count=7), 2.0, 1.0), None]
    stored = build_codec(OldRecord | None, OLD_SCHEMA).encode(old_records)
    assert repr(build_codec(NewRecord | None, NEW_SCHEMA).encode(new_records)) == repr(stored)
    assert build_codec(NewRecord | None, NEW_SCHEMA).decode(stored) == new_records


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({}, "OldRecord has no RecordSchema"),
        ({OldRecord: OLD_SCHEMA[OldRecord]}, "OldOptions has no RecordSchema"),
        (OLD_SCHEMA | {OldRecord: RecordSchema("Range", "low options")}, "'high'"),
        (OLD_SCHEMA | {OldRecord: NEW_SCHEMA[NewRecord]}, "'low', 'minimum'"),
        (OLD_SCHEMA | {OldOptions: RecordSchema("Options", "")}, "'keep'"),
    ],
)
def test_codec_rejects_unlisted_classes_and_fields(schema, message):
    with pytest.raises(TypeError, match=message):
        build_codec(OldRecord, schema)


def test_unlisted_subclass_is_not_stored_as_its_parent(tmp_path):
    class RobustSnv(Snv):
        pass

    fit = make_fit()
    pipeline = replace(fit.model().chain, steps=(RobustSnv(20, 0.0),))
    with pytest.raises(TypeError, match="RobustSnv cannot be stored as Snv"):
        save(replace(fit, models=(replace(fit.model(), chain=pipeline),)), tmp_path / "fit.wpk")
