"""Line plots: the only pictures that import Matplotlib."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from glyphmatch.evaluation.calibration import errors_left
from glyphmatch.evaluation.summary import Group, describe

_LARGEST_SHARE_SET_ASIDE = 0.3
_MOST_TICKS = 12
_MARKERS = "osD^v"


def plot_set_aside(
    confidence: NDArray[np.float64], right: NDArray[np.bool_], title: str, path: Path
) -> None:
    """The error among the answers kept, against the share set aside as least confident."""
    aside = np.arange(int(_LARGEST_SHARE_SET_ASIDE * len(right)) + 1)
    error = errors_left(confidence, right)[aside] / (len(right) - aside)
    with _axes(path) as axes:
        axes.plot(100 * aside / len(right), 100 * error, clip_on=False, zorder=3)
        axes.set(xlim=(0, 100 * _LARGEST_SHARE_SET_ASIDE), ylim=(0, None), title=title)
        axes.set_xlabel("Least confident answers set aside (%)")
        axes.set_ylabel("Error among the answers kept (%)")


def plot_sweep(groups: list[Group], path: Path) -> None:
    """Accuracy against one swept setting, with a line for each combination of the others."""
    values = {
        key: list(dict.fromkeys(g.settings[key] for g in groups)) for key in groups[0].settings
    }
    across = max(values, key=lambda key: (_numeric(values[key]), len(values[key])), default="")
    ticks = values.get(across, [""])
    numeric = _numeric(ticks)
    places = {tick: float(tick) if numeric else place for place, tick in enumerate(ticks)}
    lines = defaultdict(list)
    for group in sorted(groups, key=lambda group: places[group.settings.get(across, "")]):
        lines[describe({k: v for k, v in group.settings.items() if k != across})].append(group)
    with _axes(path) as axes:
        for number, (label, line) in enumerate(lines.items()):
            axes.errorbar(
                [places[group.settings.get(across, "")] for group in line],
                [100 * group.mean for group in line],
                [100 * (group.spread or 0) for group in line],
                fmt=_MARKERS[number // 10 % len(_MARKERS)] + ("-" if numeric else ""),
                capsize=3,
                label=label,
            )
        _label_sweep(axes, across, places, numeric)
        if any(group.spread is not None for group in groups):
            axes.set_title("Mean and standard deviation over seeds")
        if any(lines):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _label_sweep(axes: Axes, across: str, places: dict[str, float], numeric: bool) -> None:
    axes.set(xlabel=across, ylabel="Accuracy (%)")
    if numeric and 0 < 20 * min(places.values()) <= max(places.values()):
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = sorted(places, key=lambda tick: places[tick])[:: -(-len(places) // _MOST_TICKS)]
    axes.set_xticks([places[tick] for tick in ticks], ticks)
    if sum(map(len, ticks)) > 50:
        axes.tick_params("x", labelrotation=30)


def _numeric(values: list[str]) -> bool:
    try:
        return bool(np.isfinite([float(value) for value in values]).all())
    except ValueError:
        return False


@contextmanager
def _axes(path: Path) -> Iterator[Axes]:
    plain_text = matplotlib.rc_context({"text.parse_math": False, "text.usetex": False})
    with plain_text, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(7, 4.5), dpi=120)
        axes = figure.subplots()
        axes.grid(alpha=0.3)
        yield axes
        figure.savefig(path, bbox_inches="tight")
