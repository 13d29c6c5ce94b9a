"""Only the flag names a cluster. The cluster is a mock, so no connection is attempted."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import msgpack
import pytest

from support.command_line import get_cli_error, run_cli
from support.fit_factories import make_fit
from wavepick.engine import Settings, load, save
from wavepick.engine.errors import SettingsError
from wavepick.engine.parallel import scheduler
from wavepick.engine.store.fit_file import pack_with_checksum

ADDRESS = "mock-scheduler"
FAST_FLAGS = ("--sizes", 1, "--nested", 0, "--workers", 1, "-o", "new.wpk")


@pytest.fixture(autouse=True)
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(make_fit(), "fit.wpk")
    mock = Mock(side_effect=SettingsError("The mock cluster was called."))
    monkeypatch.setattr(scheduler, "DaskBackend", mock)
    return mock


def test_flag_names_the_cluster_over_a_config_without_one(cluster):
    Path("my.toml").write_text('cluster = "none"', encoding="utf-8")
    get_cli_error("fit", "fit.wpk", "--config", "my.toml", "--cluster", ADDRESS, *FAST_FLAGS)
    cluster.assert_called_once_with(ADDRESS)


@pytest.mark.parametrize("key", ["cluster", "[running]\nCluster", '"--cluster"'])
def test_config_with_a_cluster_is_rejected(cluster, key):
    Path("my.toml").write_text(f'{key} = "{ADDRESS}"', encoding="utf-8")
    assert "with --cluster" in get_cli_error("fit", "fit.wpk", "--config", "my.toml", *FAST_FLAGS)
    with pytest.raises(SettingsError, match=f"my.toml: cluster = '{ADDRESS}'"):
        Settings.read("my.toml")
    cluster.assert_not_called()


def test_saved_files_omit_the_address():
    settings = Settings(y="fat", cluster=ADDRESS)
    settings.save("my.toml")
    save(replace(make_fit(), settings=settings), "new.wpk")
    assert b"cluster" not in Path("my.toml").read_bytes()
    assert ADDRESS.encode() not in Path("new.wpk").read_bytes()
    assert Settings.read("my.toml", cluster=ADDRESS) == settings


def test_address_in_a_fit_file_is_ignored(cluster):
    document = msgpack.unpackb(Path("fit.wpk").read_bytes())
    document["fit"]["new"]["settings"][0]["cluster"] = ADDRESS
    Path("fit.wpk").write_bytes(pack_with_checksum(document))
    assert load("fit.wpk").settings.cluster is None
    run_cli("fit", "fit.wpk", *FAST_FLAGS)
    cluster.assert_not_called()
