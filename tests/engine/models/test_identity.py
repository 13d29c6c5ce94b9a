import math
from dataclasses import replace

import pytest

from support.fit_factories import make_fit, make_spectra
from wavepick.engine import MethodIdentity, Settings, load, save, update
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.identity import SpecificationLimits
from wavepick.engine.workflows.checkpoint import compute_fingerprint
from wavepick.engine.workflows.preparation import prepare_dataset

IDENTITY = MethodIdentity("Fat", "Mince", "NIR 1", "Zoë", {"fat": "%"}, {"fat": (None, 20)})


def test_identity_is_saved_and_changes_no_hash_or_fingerprint(tmp_path):
    original = make_fit()
    save(replace(original, identity=IDENTITY), tmp_path / "fit.wpk")
    loaded = load(tmp_path / "fit.wpk")
    assert loaded.identity == IDENTITY
    assert loaded.model().compute_short_hash() == original.model().compute_short_hash()
    expected = compute_fingerprint(prepare_dataset(original, None))
    assert compute_fingerprint(prepare_dataset(loaded, None)) == expected


def test_update_keeps_the_identity():
    settings = Settings(y="fat", method="pls", factors=3, workers=1)
    updated = update(replace(make_fit(), identity=IDENTITY), make_spectra(10, seed=1), settings)
    assert updated.identity == IDENTITY


def test_limits_are_inclusive():
    actual = map(SpecificationLimits(2, 5).classify_value, [1.9, 2, 5, 5.1, math.nan])
    assert list(actual) == ["below", "within", "within", "above", ""]


@pytest.mark.parametrize("bounds", [(5, 2), (None, None), (math.nan, 1), (0, math.inf)])
def test_invalid_limits_are_rejected(bounds):
    with pytest.raises(SettingsError, match="of fat"):
        MethodIdentity(limits={"fat": bounds})
