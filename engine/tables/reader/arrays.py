"""Moves values between Arrow, numpy and Python.

pyarrow's own ways to do so import pandas, which takes longer than reading most files.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An Arrow array. pyarrow comes without types."""
Mask: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
T = TypeVar("T")
_STRIDE = 2**19
_THREADS = min(os.cpu_count() or 1, 4)


def text_array(values: Sequence[str | None], *, empty_is_null: bool = False) -> Array:
    """Returns an Arrow array of the texts. Raises `UnicodeError` for half a character."""
    texts = [value or "" for value in values]
    joined = "".join(texts)
    data = joined.encode()
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, texts), np.int32, len(texts)), out=offsets[1:])
    if len(data) > len(joined):
        starts = np.flatnonzero(np.frombuffer(data + b" ", np.uint8) & 0xC0 != 0x80)
        offsets = starts[offsets].astype(np.int32)
    valid = np.diff(offsets) > 0
    if not empty_is_null and "" in values:
        valid = np.array([value is not None for value in values])
    buffers = [_bits(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def text_scalar(value: str) -> Any:
    return text_array([value])[0]


def from_numpy(values: NDArray[Any]) -> Array:
    buffer = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(array: Array, dtype: type[np.generic]) -> NDArray[Any]:
    """The values of an array of numbers. Those under its nulls mean nothing."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def to_mask(array: Array) -> Mask:
    """Where an array of Booleans is true."""
    valid, values = array.buffers()
    found = _unpacked(values, array)
    return found & _unpacked(valid, array) if array.null_count else found


def is_valid(array: Array) -> Mask:
    if not array.null_count:
        return np.ones(len(array), bool)
    return _unpacked(array.buffers()[0], array)


def text_bytes(array: Array) -> tuple[NDArray[np.int32], Bytes]:
    """Where each text starts, with the end of the last, and the bytes of them all."""
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, array.offset + len(array) + 1)[array.offset :]
    content = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    return bounds - bounds[0] if bounds[0] else bounds, content


def whole(column: Any) -> Array:
    """Returns a table's column of text as one array. `combine_chunks` would copy a lone chunk."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays([*column.chunks, pa.nulls(0, pa.string())])


def any_matches(texts: Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def all_match(texts: Array, pattern: str) -> bool:
    """Whether the pattern fits the whole of every text that is not null."""
    return pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py() is not False


def byte_set(members: Iterable[int]) -> Mask:
    """Returns a table that tells, for each of the 256 bytes, whether it is one of these."""
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


def places_of(byte: int, data: Bytes) -> NDArray[np.intp]:
    found = [np.flatnonzero(data[at : at + _STRIDE] == byte) + at for at in _strides(data)]
    return np.concatenate(found)


def count_of(byte: int, data: Bytes) -> int:
    return sum(int(np.count_nonzero(data[at : at + _STRIDE] == byte)) for at in _strides(data))


def _strides(data: Bytes) -> range:
    """Returns where each piece starts. A mask for a whole block is slow to allocate."""
    return range(0, len(data) or 1, _STRIDE)


def with_nulls(values: NDArray[Any], valid: Mask, type_: Any) -> Array:
    """Returns an Arrow array of these values, with a null wherever `valid` is false."""
    return pa.Array.from_buffers(type_, len(values), [_bits(valid), pa.py_buffer(values)])


def emptied(array: Array, where: Mask) -> Array:
    """Returns the array with nulls in those places."""
    if not where.any():
        return array
    return array.take(with_nulls(np.arange(len(array)), ~where, pa.int64()))


def _bits(mask: Mask) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _unpacked(buffer: Any, array: Array) -> Mask:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def in_parallel(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Runs the jobs on threads, and yields their results in order. Few are held at once."""
    with ThreadPoolExecutor(_THREADS) as pool:
        waiting: deque[Future[T]] = deque()
        for job in jobs:
            waiting.append(pool.submit(job))
            if len(waiting) > _THREADS + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
