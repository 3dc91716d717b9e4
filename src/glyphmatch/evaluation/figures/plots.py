"""Line plots: accuracy against a setting, and error against the answers set aside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from glyphmatch.evaluation.calibration import errors_left
from glyphmatch.evaluation.figures.page import Destination, add_axes, legible, page

_WIDTH, _HEIGHT = 680, 400
_MOST_SET_ASIDE = 0.3
_MOST_BARS = 15
_MARKERS = "osD^v"


class Point(NamedTuple):
    value: str
    """Of the setting along the axis."""
    accuracy: float
    interval: tuple[float, float]
    chosen: bool = False


def plot_set_aside(
    confidence: NDArray[np.float64],
    right: NDArray[np.bool_],
    caption: str,
    data: str,
    path: Destination,
) -> None:
    """The error among the answers kept, against the fraction set aside as least confident."""
    aside = np.arange(int(_MOST_SET_ASIDE * len(right)) + 1)
    error = errors_left(confidence, right)[aside] / (len(right) - aside)
    with page(path, caption, data, _WIDTH, _HEIGHT) as figure:
        axes = _axes(figure)
        axes.plot(100 * aside / len(right), 100 * error, clip_on=False, zorder=3)
        axes.set(xlim=(0, 100 * _MOST_SET_ASIDE), ylim=(0, None))
        axes.set_xlabel("Least confident answers set aside (%)")
        axes.set_ylabel("Error among the answers kept (%)")


def plot_accuracy(
    lines: dict[str, list[Point]], setting: str, title: str, data: str, path: Destination
) -> None:
    """A line for each label, with its intervals as bars or, among many points, as a band."""
    values = list(dict.fromkeys(point.value for line in lines.values() for point in line))
    numeric = are_numbers(values)
    places = {value: float(value) if numeric else place for place, value in enumerate(values)}
    with page(path, title, data, _WIDTH, _HEIGHT) as figure:
        axes, handles = _axes(figure), []
        for number, line in enumerate(lines.values()):
            line = sorted(line, key=lambda point: places[point.value])
            # Side by side, so that bars at the same named value do not hide each other.
            dodge = 0 if numeric else 0.5 * (number - (len(lines) - 1) / 2) / len(lines)
            x = np.array([places[point.value] + dodge for point in line])
            y, low, high = 100 * np.array([(point.accuracy, *point.interval) for point in line]).T
            style = _MARKERS[number // 10 % len(_MARKERS)] + ("-" if numeric else "")
            colour, many = f"C{number}", numeric and len(line) > _MOST_BARS
            handles += axes.plot(x, y, style, color=colour, markersize=3 if many else 6)
            if many:
                axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
            else:
                bars = np.abs([y - low, high - y])
                axes.errorbar(x, y, bars, fmt="none", color=colour, capsize=3, alpha=0.6)
            chosen = [point.chosen for point in line]
            axes.scatter(x[chosen], y[chosen], 160, facecolors="none", edgecolors="black", zorder=3)
        axes.set(xlabel=legible(setting, None), ylabel="Accuracy (%), with its 95% interval")
        (_number_axis if numeric else _name_axis)(axes, places)
        if any(lines):
            labels = [legible(label, 60) for label in lines]
            axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def are_numbers(values: Sequence[str]) -> bool:
    try:
        return bool(np.isfinite([float(value) for value in values]).all())
    except ValueError:
        return False


def _axes(figure: Figure) -> Axes:
    axes = add_axes(figure, 0, 4, _WIDTH, _HEIGHT - 4)
    axes.grid(alpha=0.3)
    return axes


def _number_axis(axes: Axes, places: dict[str, float]) -> None:
    """Logarithmic if that spreads the values more evenly; each is a tick if there is room."""
    values = spaced = np.unique(list(places.values()))
    if len(values) > 2 and 0 < 20 * values[0] <= values[-1]:
        spaced = max(values, np.log(values), key=_smallest_gap)
    if spaced is not values:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    if len(values) == 1 or _smallest_gap(spaced) * _WIDTH > 12 * (max(map(len, places)) + 1):
        axes.set_xticks(list(places.values()), list(places))
    elif spaced is values:
        whole = bool((values == values.round()).all())
        axes.xaxis.set_major_locator(MaxNLocator(integer=whole, steps=[1, 2, 5, 10]))


def _smallest_gap(values: NDArray[np.float64]) -> float:
    return float(np.diff(values).min() / np.ptp(values))


def _name_axis(axes: Axes, places: dict[str, float]) -> None:
    names = [legible(value, 40) if value else "" for value in places]
    crowded = 9 * max(map(len, names)) * len(names) > _WIDTH
    turn = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(list(places.values()), names, minor=False, **turn)
    axes.set_xlim(-0.5, len(names) - 0.5)
