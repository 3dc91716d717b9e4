"""Characters centred, stood upright and brought to one size by the moments of their ink."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from glyphmatch._utils.threads import blocks
from glyphmatch._utils.torch_threads import run_all_on
from glyphmatch.embeddings.base import Embedding
from glyphmatch.imaging.polarity import has_dark_ink

SIDE = 28

# The drawing reaches this many standard deviations of ink from its centre.
_REACH = 2.1
# Some slant is kept, as it tells l from / and I from L.
_SLANT_REMOVED = 0.75
_STEEPEST_SLANT = 1.0
# From the darkest pixel to the lightest. A character cropped tight has much ink on its rim.
_VARIANCE_OF_A_PIXEL = 1 / 12
# Larger images are sampled more finely and averaged, so that no thin stroke is stepped over.
_SIDE_SAMPLED_ONCE = 40
_PIXELS_PER_BLOCK = {"cpu": 256 * SIDE * SIDE, "cuda": 8192 * SIDE * SIDE}


class Deskewed(Embedding):
    """The pixels of each character, redrawn on 28 x 28 whatever its size, place and slant."""

    columns = SIDE * SIDE

    def __call__(self, images: Tensor) -> Tensor:
        rows = images.new_empty(len(images), self.columns)
        pixels = max(SIDE, *images.shape[1:]) ** 2
        step = max(1, _PIXELS_PER_BLOCK[images.device.type] // pixels)

        def embed(block: slice) -> None:
            rows[block] = self._describe(_redraw(images[block]))

        run_all_on(images.device, embed, blocks(len(images), step))
        return rows

    def _describe(self, drawings: Tensor) -> Tensor:
        """Whole numbers 0-255 of shape (n, columns), from ink of 0-1 of shape (n, SIDE, SIDE)."""
        return drawings.flatten(1).mul_(255).round_()


def _redraw(images: Tensor) -> Tensor:
    ink, firm_ink = _ink_above_paper(_light_on_dark(images))
    fineness = -(-max(images.shape[1:]) // _SIDE_SAMPLED_ONCE)
    grid = _sampling_grid(firm_ink, SIDE * fineness)
    drawings = grid_sample(ink[:, None], grid, align_corners=False)
    if fineness > 1:
        drawings = avg_pool2d(drawings, fineness)
    return drawings[:, 0].div_(drawings.amax(dim=(2, 3)).clamp_(min=1e-3)[:, :, None])


def _light_on_dark(images: Tensor) -> Tensor:
    """float32, inverted where the ink is dark."""
    values = images.float()
    is_light = has_dark_ink(values)
    return values.sub_(255.0 * is_light[:, None, None]).abs_()


def _ink_above_paper(values: Tensor) -> tuple[Tensor, Tensor]:
    """The images less their paper's level, and less their mean, which also drops its grain."""
    firm_ink = (values - values.mean(dim=(1, 2), keepdim=True).floor_()).relu_()
    is_paper = 1 - firm_ink.clamp(max=1)
    count = is_paper.sum(dim=(1, 2), keepdim=True)
    paper = is_paper.mul_(values).sum(dim=(1, 2), keepdim=True) / count
    return values.sub_(paper).relu_(), firm_ink


def _sampling_grid(ink: Tensor, side: int) -> Tensor:
    """(n, side, side, 2): where each new pixel lies in its image, from -1 to 1."""
    x, y, wide, tall, covariance = _moments(ink)
    slant = _SLANT_REMOVED * (covariance / tall).clamp(-_STEEPEST_SLANT, _STEEPEST_SLANT)
    wide = wide - 2 * slant * covariance + slant * slant * tall
    # The shorter side is stretched only halfway to a square, so that a 1 stays narrow.
    longer = torch.maximum(wide, tall)
    steps = torch.linspace(-_REACH, _REACH, side, dtype=torch.float64, device=ink.device)
    across, down = ((spread * longer).sqrt().sqrt() * steps for spread in (wide, tall))
    height, width = ink.shape[1:]
    row_starts = ((x + slant * down) * (2 / width) - 1).float()
    grid = ink.new_empty(len(ink), 2, side, side)
    torch.add(row_starts[:, :, None], (across * (2 / width)).float()[:, None], out=grid[:, 0])
    grid[:, 1] = ((y + down) * (2 / height) - 1).float()[:, :, None]
    return grid.permute(0, 2, 3, 1)


def _moments(ink: Tensor) -> tuple[Tensor, ...]:
    """The centre (x, y), the variances across and down, and the covariance; each (n, 1)."""
    ys, xs = (torch.arange(size, device=ink.device).double() + 0.5 for size in ink.shape[1:])
    powers = torch.arange(3, device=ink.device)
    sums = ys ** powers[:, None] @ ink.double() @ xs[:, None] ** powers
    means = (sums / sums[:, :1, :1].clamp(min=1))[..., None]
    x, y = means[:, 0, 1], means[:, 1, 0]
    wide = means[:, 0, 2] - x * x + _VARIANCE_OF_A_PIXEL
    tall = means[:, 2, 0] - y * y + _VARIANCE_OF_A_PIXEL
    return x, y, wide, tall, means[:, 1, 1] - x * y
