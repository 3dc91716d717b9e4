"""What plain PyTorch offers on a GPU. References are converted once, outside the timing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

# (queries, k) to the k least distances of each query.
Search = Callable[[Tensor, int], Tensor]

# MNIST is one block. Larger ones would overflow the grid of `cdist`.
PAIRS_PER_BLOCK = 600_000_000


@dataclass(frozen=True)
class Baseline:
    name: str
    build: Callable[[Tensor], Search]
    precision: str = "highest"
    # Too slow for more than one block of queries; its time is scaled up to all of them.
    sampled: bool = False


@contextmanager
def matmul_precision(precision: str) -> Iterator[None]:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def _best(scores: Tensor, k: int, *, largest: bool = False) -> Tensor:
    if k > 1:
        return scores.topk(k, dim=1, largest=largest).values
    return scores.gather(1, (scores.argmax if largest else scores.argmin)(1, keepdim=True))


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch._int_mm(left, right.T) if left.dtype == torch.int8 else left @ right.T


def _l2_product(dtype: torch.dtype) -> Callable[[Tensor], Search]:
    # Unscaled, the products would overflow float16.
    unit = 128 if dtype == torch.float16 else 1

    def centre(rows: Tensor) -> tuple[Tensor, Tensor]:
        centred = rows.int() - 128
        features = centred.to(dtype)
        return features / unit if unit > 1 else features, centred.square().sum(1, dtype=torch.int32)

    def build(references: Tensor) -> Search:
        right, norms = centre(references)
        if dtype != torch.int8:
            norms = (norms / unit**2).to(dtype)

        def search(queries: Tensor, k: int) -> Tensor:
            left, query_norms = centre(queries)
            if dtype == torch.int8:
                scores = _product(left, right)
                torch.add(norms, scores, alpha=-2, out=scores)
            else:
                scores = torch.addmm(norms, left, right.T, alpha=-2)
            return _best(scores, k).double() * unit**2 + query_norms[:, None]

        return search

    return build


def _match_product(dtype: torch.dtype) -> Callable[[Tensor], Search]:
    def signs(codes: Tensor) -> Tensor:
        """(a, b, ab) as +-1: the product of two is 3 for equal pair codes, and -1 otherwise."""
        a, b = ((codes >> bit & 1).to(dtype) * 2 - 1 for bit in (0, 1))
        features = torch.cat([a, b, a * b], dim=1)
        # Aligned rows get cuBLAS's fastest kernels.
        return torch.nn.functional.pad(features, (0, -features.shape[1] % 16))

    def build(references: Tensor) -> Search:
        right = signs(references)

        def search(queries: Tensor, k: int) -> Tensor:
            products = _best(_product(signs(queries), right), k, largest=True)
            return (3 * queries.shape[1] - products.double()) / 4

        return search

    return build


def _cdist(p: int) -> Callable[[Tensor], Search]:
    def build(references: Tensor) -> Search:
        right = references.float()
        return lambda queries, k: _best(torch.cdist(queries.float(), right, p=p), k).double() ** p

    return build


def _products(build: Callable[[torch.dtype], Callable[[Tensor], Search]]) -> list[Baseline]:
    return [
        Baseline("int8 product", build(torch.int8)),
        Baseline("float32 product", build(torch.float32)),
        Baseline("TF32 product", build(torch.float32), precision="high"),
        Baseline("float16 product", build(torch.float16)),
    ]


BASELINES = {
    "l2": [*_products(_l2_product), Baseline("cdist p=2", _cdist(2))],
    "match": _products(_match_product),
    "l1": [Baseline("cdist p=1", _cdist(1), sampled=True)],
}
