"""The training rows, and the products that the solver takes of them."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch.models.svm import kernels
from glyphmatch.models.svm.gram import gram_matrix
from glyphmatch.models.svm.kernels import Floats, Positions

UNIT = 1 / 255**2
"""Turns a product of bytes into that of values scaled to 0-1."""
_CENTRE = 128


class Rows:
    """uint8 rows, held as int8. The bias is free, so moving every row alike changes nothing."""

    def __init__(self, rows: Tensor) -> None:
        self.on_device = (rows ^ _CENTRE).contiguous().view(torch.int8)
        self.on_host: NDArray[np.int8] = self.on_device.cpu().numpy()
        self.width = rows.shape[1]

    def gram(self, chosen: Positions) -> NDArray[np.int32]:
        """The exact products of the chosen rows with each other, computed on the device."""
        rows = self.on_device.index_select(0, torch.from_numpy(chosen).to(self.on_device.device))
        return gram_matrix(rows).cpu().numpy()

    def project(self, chosen: Positions, weights: Floats) -> Floats:
        """`rows[chosen] @ weights`, with the weights rounded to 31 bits."""
        resolution = float(np.abs(weights).max()) / 2**30 or 1.0
        products = np.empty(len(chosen))
        levels = np.rint(weights / resolution).astype(np.int32)
        kernels.project(self.on_host, chosen, levels, products)
        return products * resolution

    def on_unit_scale(self, total: Floats, bias: float) -> tuple[Floats, float]:
        """Weights and bias for the original rows scaled to 0-1, given the sum of share * row."""
        return total / 255, bias - float(total.sum()) * _CENTRE * UNIT
