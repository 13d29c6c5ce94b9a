"""The disk cache of compiled kernels.

It replaces numba's own, which raises on a damaged or unwritable file, runs machine code without
verifying it, and misses edits to a function or constant in another source file.
"""

import hashlib
import logging
import pickle
import sys
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, serialize

_LOGGER = logging.getLogger(__name__)
_KERNEL_DIRECTORY = Path(__file__).parent
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def list_kernel_sources(root: Path = _KERNEL_DIRECTORY) -> list[Path]:
    """Return every file that may hold compiled code, or a constant or type that it uses."""
    return sorted(root.glob("*.py"))


def hash_kernel_sources(root: Path = _KERNEL_DIRECTORY) -> str:
    """Return a hash of the kernel sources under `root` and of the compiler versions."""
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    digest = hashlib.sha256(repr(versions).encode())
    for path in list_kernel_sources(root):
        digest.update(path.relative_to(root).as_posix().encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


@cache
def get_cache_directory() -> Path:
    """Return a per-user directory, so that the installation may be read-only."""
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("wavepick", appauthor=False)
    return Path(root) / f"kernels-{hash_kernel_sources()}"


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file for each signature and CPU: a SHA-256 checksum, then the pickled machine code.

    The checksum also rejects a partial or concurrent write, so no lock is needed.
    """

    def __init__(self, directory: Path, kernel_name: str) -> None:
        self._directory = directory
        self._kernel_name = kernel_name

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        # magic_tuple() is the target triple, the CPU name and the CPU features.
        key = repr((signature, codegen.magic_tuple())).encode()
        return self._directory / f"{self._kernel_name}-{hashlib.sha256(key).hexdigest()[:16]}.bin"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the compile result, or None to make numba compile the kernel."""
        target_context.refresh()
        path = self._get_path(sig, target_context.codegen())
        try:
            content = path.read_bytes()
        except OSError as error:
            _LOGGER.debug("Compiling %s: %s", self._kernel_name, error)
            return None
        payload = content[_CHECKSUM_SIZE:]
        if hashlib.sha256(payload).digest() != content[:_CHECKSUM_SIZE]:
            _LOGGER.info("Compiling %s: checksum mismatch in %s", self._kernel_name, path)
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._get_path(sig, cres.codegen)
        payload = serialize.dumps(cres._reduce())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # a damaged file may be read-only too
            path.write_bytes(hashlib.sha256(payload).digest() + payload)
        except OSError as error:
            _LOGGER.info("%s is not cached: %s", self._kernel_name, error)
