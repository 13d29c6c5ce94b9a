import dataclasses
import errno
import os
import pickle
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.fit_factories import make_fit, make_spectra
from wavepick.engine.errors import FileError
from wavepick.engine.models.model import ClassLimits
from wavepick.engine.models.predictors import KernelPredictor
from wavepick.engine.store import is_fit_file, load, save
from wavepick.engine.store.codec import build_codec
from wavepick.engine.store.fit_file import pack_with_checksum
from wavepick.engine.store.schema import RecordSchema

seeded_examples = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def assert_deep_equal(actual, expected):
    if dataclasses.is_dataclass(actual):
        assert type(actual) is type(expected)
        for field in dataclasses.fields(actual):
            assert_deep_equal(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(actual, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
    elif isinstance(actual, tuple):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_deep_equal(*pair)
    else:
        assert actual == expected


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fits")


@pytest.fixture(scope="module")
def content(directory):
    save(make_fit(make_spectra(12), preprocess="snv"), directory / "whole.wpk")
    return (directory / "whole.wpk").read_bytes()


def get_load_error(directory, content):
    (directory / "bad.wpk").write_bytes(content)
    with pytest.raises(FileError) as error_info:
        load(directory / "bad.wpk")
    message = str(error_info.value)
    assert message.startswith("bad.wpk ")
    assert "\n" not in message
    return message


def unpack_without_checksum(content):
    document = msgpack.unpackb(content)
    del document["sha256"]
    return document


@pytest.mark.parametrize(
    "preprocess",
    ["none", "absorbance+msc+sg:5:2:1", "snv+detrend+autoscale", "despike+als+area+emsc"],
)
def test_fit_round_trips_exactly(tmp_path, preprocess):
    fit = make_fit(preprocess=preprocess, power=1.0)
    kernel = KernelPredictor(
        np.ones(1), np.ones((2, 1)), np.arange(6.0).reshape(3, 2).T, np.float64(0.5)
    )
    kernel_model = replace(
        fit.models[0], predictor=kernel, classes=ClassLimits(("a",), *np.ones((2, 1)))
    )
    fit = replace(
        fit,
        data=replace(fit.data, name="caf\udce9.csv"),
        settings=fit.settings.replace(folds=10**30, x_exclude=["1-2"], x_to=1030),
        models=(*fit.models, kernel_model),
        groups=np.arange(40) // 2,
        exclusions={"007": "spilt"},
        chosen=np.int64(2),
    )
    save(fit, tmp_path / "fit.wpk")
    assert_deep_equal(fit, load(tmp_path / "fit.wpk"))


def test_shared_objects_are_stored_once(tmp_path):
    fit = make_fit(preprocess="msc")
    save(replace(fit, models=tuple(replace(fit.models[0]) for _ in range(50))), tmp_path / "a.wpk")
    loaded = load(tmp_path / "a.wpk")
    assert len({id(model.chain) for model in loaded.models}) == 1
    assert loaded.models[0].chain.input_axis is loaded.data.axis
    assert (tmp_path / "a.wpk").read_bytes().count(fit.data.axis.positions.tobytes()) == 1


@dataclasses.dataclass(frozen=True)
class EmptyRecord:
    pass


@dataclasses.dataclass(frozen=True)
class Tree:
    span: tuple[float, str]
    children: tuple[Tree, ...] = ()
    mark: EmptyRecord | None = None


def test_recursive_record_round_trips_with_only_a_schema():
    schema = {
        Tree: RecordSchema("Tree", "span children mark"),
        EmptyRecord: RecordSchema("Mark", ""),
    }
    leaf = Tree((1.0, "leaf"), mark=EmptyRecord())
    trees = [Tree((2.0, "a"), (leaf, Tree((3.0, "b"), (leaf,)))), leaf]
    stored = msgpack.unpackb(msgpack.packb(build_codec(Tree, schema).encode(trees)))
    assert build_codec(Tree, schema).decode(stored) == trees


def test_missing_field_takes_its_default(directory, content):
    document = unpack_without_checksum(content)
    del document["fit"]["new"]["notes"]
    (directory / "old.wpk").write_bytes(pack_with_checksum(document))
    assert load(directory / "old.wpk").notes == ()


@seeded_examples
@given(st.data())
def test_truncated_file_is_rejected(directory, content, data):
    assert "truncated" in get_load_error(
        directory, content[: data.draw(st.integers(1, len(content) - 1))]
    )


@seeded_examples
@given(st.data())
def test_corrupted_byte_is_rejected(directory, content, data):
    corrupted_content = bytearray(content)
    corrupted_content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    assert "Use another copy" in get_load_error(directory, corrupted_content)


@seeded_examples
@given(st.data())
def test_invalid_value_with_valid_checksum_raises_file_error(directory, content, data):
    document = unpack_without_checksum(content)
    parent = document
    key = "fit"
    for _ in range(data.draw(st.integers(0, 12))):
        # Settings coerce their values, and have separate tests.
        if isinstance(parent[key], dict | list) and parent[key] and key != "settings":
            parent = parent[key]
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = data.draw(st.sampled_from(keys))
    invalid_value = msgpack.Timestamp(1)  # valid for no field
    parent[key] = data.draw(
        st.sampled_from([invalid_value, [invalid_value], [[invalid_value]], {"x": invalid_value}])
    )
    assert get_load_error(directory, pack_with_checksum(document))


@pytest.mark.parametrize("other_content", [b"id,1,2\n", pickle.dumps([1]), msgpack.packb({"a": 1})])
def test_foreign_file_is_rejected(directory, other_content):
    assert "not a fit file" in get_load_error(directory, other_content)


def test_newer_file_error_suggests_upgrade(directory, content):
    assert "Upgrade" in get_load_error(
        directory, pack_with_checksum({**unpack_without_checksum(content), "format_version": 2})
    )
    for known_name, unknown_name in [
        (b"Snv", b"Xyz"),
        (b"leverage", b"whatever"),
        (b"min_t", b"max_t"),
    ]:
        assert "Upgrade" in get_load_error(
            directory,
            pack_with_checksum(unpack_without_checksum(content.replace(known_name, unknown_name))),
        )


def test_failed_save_preserves_the_existing_file(tmp_path, content, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "fit.wpk").write_bytes(content)
    with pytest.raises(FileError, match=r"already exists.*replace=True"):
        save(make_fit(), tmp_path / "fit.wpk")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(FileError, match="Free some space"):
        save(make_fit(), tmp_path / "fit.wpk", replace=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_is_fit_file_checks_signature_or_extension(tmp_path, content):
    (tmp_path / "renamed.dat").write_bytes(content)
    (tmp_path / "data.csv").write_bytes(b"id,1\n")
    assert is_fit_file(tmp_path / "renamed.dat")
    assert is_fit_file("CUT.WPK")
    assert not any(map(is_fit_file, [tmp_path, tmp_path / "data.csv", "sample:tecator"]))
