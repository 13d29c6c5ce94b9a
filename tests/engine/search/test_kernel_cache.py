import ast
import shutil

import numba
import pytest

from support.resources import ROOT
from wavepick.engine.search.kernels import jit
from wavepick.engine.search.kernels.cache import hash_kernel_sources, list_kernel_sources

ENGINE = ROOT / "engine"


def double_value(value):
    return 2 * value


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "get_cache_directory", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def count_cache_hits():
    """Run the kernel through a new dispatcher, as a new process would."""
    dispatcher = jit.jit_kernel(double_value)
    assert dispatcher(21) == 42
    return dispatcher.stats.cache_hits.total()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:500] + bytes([content[500] ^ 1]) + content[501:],
    ],
)
def test_damaged_file_is_compiled_again_and_replaced(cache_directory, damage):
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]
    (path,) = cache_directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    path.chmod(0o400)
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_unwritable_cache_compiles_every_time(cache_directory):
    count_cache_hits()
    (path,) = cache_directory.iterdir()
    path.unlink()
    path.mkdir()
    assert count_cache_hits() == 0
    shutil.rmtree(cache_directory)
    cache_directory.touch()
    assert [count_cache_hits(), count_cache_hits()] == [0, 0]


def test_each_cpu_has_its_own_file(cache_directory, monkeypatch):
    count_cache_hits()
    codegen_class = type(numba.njit(double_value).targetctx.codegen())
    monkeypatch.setattr(codegen_class, "magic_tuple", lambda self: ("triple", "other-cpu", ""))
    assert count_cache_hits() == 0
    assert len(list(cache_directory.iterdir())) == 2


@pytest.mark.parametrize("source", ["simd.py", "workspace.py", "cross_validation.py"])
def test_hash_changes_with_a_source_file(tmp_path, source):
    root = shutil.copytree(
        ENGINE / "search" / "kernels", tmp_path / "engine", ignore=shutil.ignore_patterns("*.pyc")
    )
    assert hash_kernel_sources(root) == hash_kernel_sources()
    with (root / source).open("a") as file:
        file.write("TOLERANCE = 1\n")
    assert hash_kernel_sources(root) != hash_kernel_sources()


def test_hash_covers_every_kernel_module_and_its_imported_constants():
    sources = list_kernel_sources(ENGINE / "search" / "kernels")
    for path in ENGINE.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        if any(node.module == jit.__name__ for node in imports):
            assert path in sources
            for node in imports:
                has_constant = any(alias.name.isupper() for alias in node.names)
                if has_constant and node.module.startswith("wavepick."):
                    assert ROOT.joinpath(*node.module.split(".")[1:]).with_suffix(".py") in sources
