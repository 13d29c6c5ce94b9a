"""A cache of a slow step's results by spectrum, as each validation fold repeats the same rows."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock

import numpy as np

from wavepick.engine.utils.arrays import FloatArray


class RowCache:
    """Holds up to `max_bytes` of result rows, and evicts the oldest first. It is thread-safe."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._byte_count = 0
        self._rows: OrderedDict[Hashable, bytes] = OrderedDict()
        self._lock = Lock()

    def transform_rows(
        self,
        transform: Callable[[FloatArray], FloatArray],
        parameters: Hashable,
        values: FloatArray,
    ) -> FloatArray:
        """Return `transform(values)`, computing only the rows that are not cached.

        `transform` must keep the shape, and each result row must depend only on its own input row
        and on `parameters`.
        """
        keys = [(parameters, hashlib.sha256(row.tobytes()).digest()) for row in values]
        with self._lock:
            cached_rows = [self._rows.get(key) for key in keys]
        result = np.empty(values.shape)
        missing_indices = []
        for index, cached_row in enumerate(cached_rows):
            if cached_row is None:
                missing_indices.append(index)
            else:
                result[index] = np.frombuffer(cached_row)
        result[missing_indices] = transform(values[missing_indices])
        with self._lock:
            for index in missing_indices:
                self._store_row(keys[index], result[index].tobytes())
        return result

    def _store_row(self, key: Hashable, row: bytes) -> None:
        if key not in self._rows:
            self._rows[key] = row
            self._byte_count += len(row)
        while self._byte_count > self._max_bytes:
            self._byte_count -= len(self._rows.popitem(last=False)[1])
