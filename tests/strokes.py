"""Generated images of three plainly different symbols."""

import numpy as np
from PIL import Image, ImageDraw

_CORNERS = {
    "L": [(0.3, 0.2), (0.3, 0.8), (0.75, 0.8)],
    "V": [(0.2, 0.2), (0.5, 0.8), (0.8, 0.2)],
    "Z": [(0.25, 0.2), (0.75, 0.2), (0.25, 0.8), (0.75, 0.8)],
    "N": [(0.25, 0.8), (0.25, 0.2), (0.75, 0.8), (0.75, 0.2)],
}


def draw_symbol(name, rng, side=28):
    """Light on dark."""
    corners = (np.array(_CORNERS[name]) + rng.uniform(-0.05, 0.05, (1, 2))) * side * 4
    corners += rng.uniform(-0.03, 0.03, corners.shape) * side * 4
    image = Image.new("L", (side * 4, side * 4))
    ImageDraw.Draw(image).line(corners.ravel().tolist(), 255, round(side * 0.35), joint="curve")
    return np.asarray(image.reduce(4))


def symbols(each=3, seed=0, side=28, names="LVZ"):
    """(images, labels), with the classes taking turns."""
    rng = np.random.default_rng(seed)
    labels = np.array(list(names) * each)
    return np.stack([draw_symbol(name, rng, side) for name in labels]), labels


def write_sheet(path, text, seed=0):
    """One line of symbols, dark on light."""
    rng = np.random.default_rng(seed)
    line = np.hstack([draw_symbol(name, rng, 64) for name in text])
    Image.fromarray(255 - np.pad(line, 40)).save(path)
    return path
