"""Users' arrays as tensors, and a tensor that grows."""

import warnings
from math import prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.threads import blocks, run_all
from glyphmatch.errors import GlyphmatchError, NotNumbersError

# torch lacks most operations on these.
_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
_BYTES_PER_COPY = 4 << 20


def as_tensor(values: Any, name: str) -> Tensor:
    """Real numbers as a tensor that may share the caller's memory, so never write to it."""
    tensor = values.detach() if isinstance(values, Tensor) else _from_array(values, name)
    if tensor.is_complex():
        raise NotNumbersError(f"Complex data not supported: the {name} must be real numbers.")
    if tensor.layout != torch.strided:
        raise GlyphmatchError(f"The {name} must be a dense array of real numbers.")
    return tensor.double() if tensor.dtype in _WIDE_UNSIGNED else tensor


def _from_array(values: Any, name: str) -> Tensor:
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
        array = np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")
        if min(array.strides, default=0) < 0:
            array = array.copy()
        if array.flags.writeable:
            return torch.from_numpy(array)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.from_numpy(array)
    except (TypeError, ValueError) as error:
        reason = str(error).partition(". ")[0]
        raise NotNumbersError(
            f"The {name} must be numbers, in rows of equal size ({reason})."
        ) from error


def value_range(tensor: Tensor, name: str) -> tuple[float, float]:
    """The smallest and largest value; (0, 0) where there are none."""
    if tensor.numel() == 0:
        return 0.0, 0.0
    low, high = (float(end) for end in torch.aminmax(tensor))
    if not (np.isfinite(low) and np.isfinite(high)):
        raise GlyphmatchError(f"The {name} contain NaN or infinity.")
    return low, high


def aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Bytes that start on a cache line, and may be read up to a cache line past their end."""
    size = prod(shape)
    memory = np.zeros(size + 128, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].reshape(shape)


def new_zeros(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Like `torch.zeros`, but on the CPU from NumPy, whose huge pages are far cheaper to fill."""
    if device.type != "cpu" or 0 in shape:
        return torch.zeros(shape, dtype=dtype, device=device)
    return torch.from_numpy(aligned_zeros((*shape[:-1], shape[-1] * dtype.itemsize))).view(dtype)


def copy_rows(source: Tensor, target: Tensor) -> None:
    """On the CPU through NumPy: torch's threads would spin afterwards, and slow the kernels'."""
    if not (source.is_cpu and target.is_cpu):
        target.copy_(source)
        return
    given, out = source.numpy(), target.numpy()
    step = max(1, _BYTES_PER_COPY // max(out[:1].nbytes, 1))
    run_all(lambda block: np.copyto(out[block], given[block]), blocks(len(out), step))


class GrowingTensor:
    """Rows that can be appended to in amortised time. Earlier views of `rows` stay valid."""

    def __init__(self, rows: Tensor) -> None:
        self._storage = self.rows = rows

    def append(self, rows: Tensor) -> None:
        held, needed = len(self.rows), len(self.rows) + len(rows)
        if held == 0 and rows.device == self.rows.device:
            self._storage = self.rows = rows
            return
        with torch.inference_mode(self._storage.is_inference()):
            if needed > len(self._storage):
                shape = (needed + held // 2, *rows.shape[1:])
                self._storage = new_zeros(shape, self.rows.dtype, self.rows.device)
                self._storage[:held] = self.rows
            self._storage[held:needed] = rows
        self.rows = self._storage[:needed]

    def __reduce__(self) -> tuple[Any, ...]:
        return GrowingTensor, (self.rows.clone(),)
