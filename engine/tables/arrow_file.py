"""A table in an uncompressed Arrow file, which is quicker than Parquet to write and to scan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

_BATCHES_A_MAPPING = 8


@dataclass(frozen=True)
class ArrowFile:
    """DuckDB can scan this any number of times."""

    path: Path
    batches: range | None = None
    """Those to read, or None for all."""

    def slices(self, batches: int) -> Iterator["ArrowFile"]:
        every = range(self._mapped().num_record_batches)
        return (replace(self, batches=every[n : n + batches]) for n in every[::batches])

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        schema = self._mapped().schema
        return pa.RecordBatchReader.from_batches(schema, self._read()).__arrow_c_stream__()

    def _read(self) -> Iterator[Any]:
        file = self._mapped()
        for done, number in enumerate(self.batches or range(file.num_record_batches), 1):
            yield file.get_batch(number)
            # A mapping keeps its pages in memory until its last batch has been scanned.
            if done % _BATCHES_A_MAPPING == 0:
                file = self._mapped()

    def __arrow_c_schema__(self) -> Any:
        return self._mapped().schema.__arrow_c_schema__()

    def _mapped(self) -> Any:
        return pa.ipc.open_file(pa.memory_map(str(self.path)))
