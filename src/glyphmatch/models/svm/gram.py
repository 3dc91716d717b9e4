"""Exact Gram matrices of int8 rows, so that every device leads the solver the same way."""

from functools import cache

import torch
from torch import Tensor

from glyphmatch.search.cpu import vectors

# The sums of this many products stay within the whole numbers that float32 holds.
_EXACT_COLUMNS = 1024


def gram_matrix(rows: Tensor) -> Tensor:
    """int8 (n, columns) to int32 (n, n), on the same device."""
    # The integer product misreads a matrix of one row or one column.
    if rows.device.type == "cpu" and min(rows.shape) > 1 and integer_product_works():
        return torch._int_mm(rows, rows.T)
    return _float_gram(rows)


@cache
def integer_product_works() -> bool:
    """Without AVX512-VNNI it is slow, and where oneDNN is kept from that its sums saturate."""
    if not (vectors.HAS_BYTE_DOT and vectors.VECTOR_BYTES == 64):
        return False
    rows = torch.full((64, 256), 127, dtype=torch.int8, device="cpu")
    rows[::3] = -128
    return torch.equal(torch._int_mm(rows, rows.T), _float_gram(rows))


def _float_gram(rows: Tensor) -> Tensor:
    # TF32 and bfloat16 hold any int8 and sum in float32, so no matmul precision changes this.
    with torch.autocast(rows.device.type, enabled=False):
        parts = (part.float() for part in torch.split(rows, _EXACT_COLUMNS, dim=1))
        products = ((part @ part.T).int() for part in parts)
        return sum(products, start=next(products))
