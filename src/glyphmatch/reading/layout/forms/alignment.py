"""Registering a scan or photo to a page of the template.

Matched keypoints give a homography at any turn and scale. Corners of the template's print are then
tracked in the warped scan, which follows curved paper and shows whether it is the same form.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphmatch.imaging.decode import Grey
from glyphmatch.imaging.ink import measure_contrast
from glyphmatch.reading.layout.region import Box

Points = NDArray[Any]
"""Rows of (x, y), where (0, 0) is the corner of the first pixel."""

_TEMPLATE_AREA, _SCAN_AREA = 700_000, 1_000_000  # pixels, while aligning
_KEYPOINTS, _FEWEST_MATCHES, _RATIO = 3000, 10, 0.85
_LANDMARKS, _PATCH = 1000, 10
_SAME_PATCH = 0.55  # normalised cross-correlation
_BUMP_SPACING, _BUMP_WIDTH, _STIFFNESS = 100, 120, 0.02
_FAINT_PAGE = 35  # of 255
_MOST_FOR_TWO = 0.6  # of the scan's area


class Thumbnail:
    """The ink of a page at a standard size and contrast."""

    def __init__(self, grey: Grey, area: int = _SCAN_AREA) -> None:
        self.grey = grey
        height, width = grey.shape
        scale = min((area / grey.size) ** 0.5, 3000 / max(grey.shape))
        small = resized(grey, scale)
        self.scale = np.array([small.shape[1] / width, small.shape[0] / height])
        ink = measure_contrast(small, 21).ink
        strong, strongest = np.quantile(ink[::2, ::2], [0.998, 0.9997]).tolist()
        self.is_blank = strongest < _FAINT_PAGE
        self.ink = cv2.convertScaleAbs(ink, alpha=255 / max(strong, 60))

    @cached_property
    def keypoints(self) -> tuple[Points, NDArray[Any] | None]:
        detector = cv2.ORB.create(_KEYPOINTS, 1.2, 8, edgeThreshold=16, fastThreshold=15)
        found, descriptors = detector.detectAndCompute(
            cv2.GaussianBlur(self.ink, (0, 0), 0.8), None
        )
        return np.array([point.pt for point in found]).reshape(-1, 2) + 0.5, descriptors


@dataclass(frozen=True)
class Alignment:
    """Takes the template's pixels to the scan's."""

    template: "Reference"
    scan: Thumbnail
    homography: NDArray[Any]
    """Between the thumbnails."""
    bend: NDArray[Any] | None = None
    """What the homography leaves unexplained, as weights of the template's `bumps`."""

    @classmethod
    def identity(cls, template: "Reference") -> Self:
        return cls(template, template, np.eye(3))

    def locate(self, points: Points) -> Points:
        return np.asarray(self._between_thumbnails(points * self.template.scale) / self.scan.scale)

    def _between_thumbnails(self, points: Points) -> Points:
        bent = points if self.bend is None else points + self.template.bumps(points) @ self.bend
        return np.asarray(cv2.perspectiveTransform(bent[None].astype(float), self.homography)[0])

    def crop(self, box: Box, size: tuple[int, int]) -> Grey:
        """What the scan shows within a box of the template, at a width and height."""
        left, top, right, bottom = box
        steps = np.array([(right - left) / size[0], (bottom - top) / size[1]])
        places = _dense(lambda points: self.locate(points * steps + (left, top)), size)
        low = np.floor(places.min(axis=(0, 1))).astype(int) - 4
        high = np.ceil(places.max(axis=(0, 1))).astype(int) + 4
        limits = np.array(self.scan.grey.shape[::-1])
        low, high = low.clip(0, limits - 1), high.clip(1, limits)
        part = self.scan.grey[low[1] : high[1], low[0] : high[0]]
        spacing = float(np.linalg.norm(places[-1, -1] - places[0, 0]) / np.hypot(*size))
        small = resized(part, 1 / spacing) if spacing > 1.5 else part
        places = (places - low) * np.divide(small.shape, part.shape)[::-1]
        return _sampled(small, places, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)

    def warped(self) -> Grey:
        places = _dense(self._between_thumbnails, self.template.ink.shape[::-1])
        return _sampled(self.scan.ink, places, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT)

    @cached_property
    def evidence(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each landmark, whether the scan shows it, and whether it shows bare paper there."""
        patches = _patches(cv2.GaussianBlur(self.warped(), (0, 0), 1), self.template.landmarks)
        is_bare = patches.std(axis=1) < 0.12 * self.template.patches.std(axis=1)
        return (_correlation(patches, self.template.patches) > _SAME_PATCH) & ~is_bare, is_bare

    @property
    def agreement(self) -> float:
        """The share of the print in view that is the template's."""
        is_found, is_bare = (flags[self.template.is_print] for flags in self.evidence)
        return float(is_found.sum() / max((~is_bare).sum(), len(is_bare) / 4, 1))

    @property
    def support(self) -> int:
        """Landmarks found less those missed, which tells apart pages that share a heading."""
        is_found = self.evidence[0][self.template.is_print]
        return int(2 * is_found.sum() - len(is_found))

    def shows(self, box: Box) -> bool:
        """Whether a box of the template lies within the scan, and the print near it is there."""
        left, top, right, bottom = box
        inset = 0.25 * min(right - left, bottom - top)
        xs, ys = np.linspace(left + inset, right - inset, 5), (top + inset, bottom - inset)
        outline = np.array([(x, y) for x in xs for y in ys])
        places = self.locate(outline)
        if (places < 0).any() or (places > self.scan.grey.shape[::-1]).any():
            return False
        is_print = self.template.is_print
        offsets = self.template.landmarks[is_print] - (outline * self.template.scale)[:, None]
        nearest = np.linalg.norm(offsets, axis=2).argsort(axis=1)[:, :6]
        return bool(self.evidence[1][is_print][nearest].mean(axis=1).max() < 0.8)

    def rest(self) -> Thumbnail | None:
        """The scan without this page, if there is room beside it for another."""
        height, width = self.template.grey.shape
        corners = self.locate(np.array([(0, 0), (width, 0), (width, height), (0, height)]))
        if cv2.contourArea(corners.astype(np.float32)) > _MOST_FOR_TWO * self.scan.grey.size:
            return None
        rest = copy(self.scan)
        outline = (corners * self.scan.scale).astype(np.int32)
        rest.ink = cv2.fillConvexPoly(self.scan.ink.copy(), outline, (0,))
        vars(rest).pop("keypoints", None)
        return rest

    def upright_box(self, box: Box) -> Box:
        """Where a box of the template lies on the scan, once that has been turned upright."""
        left, top, right, bottom = box
        xs, ys = self.locate(
            np.array([(left, top), (right, top), (left, bottom), (right, bottom)])
        ).T
        height, width = self.scan.grey.shape
        for _ in range(self.quarter_turns):
            xs, ys, width, height = ys, width - xs, height, width
        left, top = int(xs.min().clip(0, width - 1)), int(ys.min().clip(0, height - 1))
        return left, top, ceil(xs.max().clip(left + 1, width)), ceil(ys.max().clip(top + 1, height))

    @cached_property
    def quarter_turns(self) -> int:
        """As `numpy.rot90` needs them to stand the scan upright."""
        middle = np.array(self.template.grey.shape[::-1]) / 2
        start, end = self.locate(np.array([middle, middle + np.array([1, 0])]))
        return round(float(np.arctan2(*(end - start)[::-1])) / (np.pi / 2)) % 4


class Reference(Thumbnail):
    """A page of the template. Its fields may hold writing, which other copies will not have."""

    def __init__(self, grey: Grey, boxes: list[Box]) -> None:
        super().__init__(grey, _TEMPLATE_AREA)
        self.smooth = cv2.GaussianBlur(self.ink, (0, 0), 1)
        corners = cv2.goodFeaturesToTrack(self.smooth, _LANDMARKS, 0.01, 12, blockSize=5)
        self.landmarks = np.zeros((0, 2)) if corners is None else corners[:, 0] + 0.5
        self.patches = _patches(self.smooth, self.landmarks)
        xs, ys = (self.landmarks / self.scale).T
        self.is_print = np.ones(len(xs), bool)
        for left, top, right, bottom in boxes:
            self.is_print &= ~((left < xs) & (xs < right) & (top < ys) & (ys < bottom))
        if self.is_print.sum() < 20:  # The template is little more than its fields.
            self.is_print[:] = True

    @property
    def is_alignable(self) -> bool:
        return not self.is_blank and len(self.landmarks) >= _FEWEST_MATCHES

    def align(self, scan: Thumbnail) -> Alignment | None:
        if not self.is_alignable:
            return None
        homography = self._matched(scan)
        if homography is None:
            return None
        return self._tracked(self._tracked(Alignment(self, scan, homography), levels=2), levels=1)

    def _matched(self, scan: Thumbnail) -> NDArray[Any] | None:
        (here, ours), (there, theirs) = self.keypoints, scan.keypoints
        if ours is None or theirs is None or len(theirs) < 2:
            return None
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(ours, theirs, 2)
        matches = [best for best, second in pairs if best.distance < _RATIO * second.distance]
        if len(matches) < _FEWEST_MATCHES:
            return None
        here, there = here[[m.queryIdx for m in matches]], there[[m.trainIdx for m in matches]]
        homography, inliers = cv2.findHomography(here, there, cv2.USAC_MAGSAC, 6.0, maxIters=5000)
        if homography is None or inliers.sum() < _FEWEST_MATCHES:
            return None
        return homography if _is_a_view(homography, self.ink.shape) else None

    def _tracked(self, alignment: Alignment, levels: int) -> Alignment:
        warped = cv2.GaussianBlur(alignment.warped(), (0, 0), 1)
        starts = (self.landmarks - 0.5).astype(np.float32)
        ends = cv2.calcOpticalFlowPyrLK(
            self.smooth, warped, starts, starts.copy(), winSize=(21, 21), maxLevel=levels
        )[0]
        ends = ends.reshape(-1, 2).astype(np.float64) + 0.5
        is_good = _correlation(_patches(warped, ends), self.patches) > 0.75
        if is_good.sum() < _FEWEST_MATCHES:
            return alignment
        anchors, places = self.landmarks[is_good], alignment._between_thumbnails(ends[is_good])
        homography = cv2.findHomography(anchors, places, cv2.RANSAC, 8.0)[0]
        if homography is None or not _is_a_view(homography, self.ink.shape):
            return alignment
        shifts = cv2.perspectiveTransform(places[None], np.linalg.inv(homography))[0] - anchors
        return replace(alignment, homography=homography, bend=_fitted(self.bumps(anchors), shifts))

    def bumps(self, points: Points) -> NDArray[Any]:
        """Gaussian radial basis functions on a grid over the thumbnail, at each point."""
        sides = self.ink.shape[::-1]
        centres = (np.arange(0, side + _BUMP_SPACING, _BUMP_SPACING) for side in sides)
        across, down = (
            np.exp(-0.5 * ((places[:, None] - grid) / _BUMP_WIDTH) ** 2)
            for places, grid in zip(points.T, centres, strict=True)
        )
        return np.asarray((across[:, :, None] * down[:, None]).reshape(len(points), -1))


def resized(grey: Grey, scale: float) -> Grey:
    size = max(round(grey.shape[1] * scale), 1), max(round(grey.shape[0] * scale), 1)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _is_a_view(homography: NDArray[Any], shape: tuple[int, ...]) -> bool:
    """Whether a camera could see the page so: not folded, mirrored or shrunk to a speck."""
    height, width = shape
    corners = homography @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]]
    depths = corners[2] * np.sign(corners[2, 0])
    if depths.min() < depths.max() / 4:
        return False
    area = cv2.contourArea((corners[:2] / corners[2]).T.astype(np.float32), oriented=True)
    return bool(0.05 < area / (width * height) < 30)


def _fitted(basis: NDArray[Any], shifts: Points) -> NDArray[Any]:
    """Ridge regression, reweighted against corners that slid to the next box of a comb."""
    trust = np.ones((len(shifts), 1))
    for tolerance in (4, 2, 1, 1):
        normal = basis.T @ (trust * basis) + _STIFFNESS * np.eye(basis.shape[1])
        weights = np.linalg.solve(normal, basis.T @ (trust * shifts))
        errors = np.linalg.norm(basis @ weights - shifts, axis=1, keepdims=True)
        trust = 1 / (1 + (errors / tolerance) ** 2) ** 2
    return weights


def _dense(locate: Any, size: tuple[int, ...], step: int = 24) -> NDArray[np.float32]:
    """A smooth mapping at the centre of every pixel, from its values on a coarse grid."""
    columns, rows = size[0] // step + 3, size[1] // step + 3
    grid = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) * step - step / 2
    coarse = locate(grid.reshape(-1, 2)).reshape(rows, columns, 2).astype(np.float32)
    dense = cv2.resize(coarse, (columns * step, rows * step), interpolation=cv2.INTER_LINEAR)
    return np.asarray(dense[step : step + size[1], step : step + size[0]], np.float32)


def _sampled(image: Grey, places: NDArray[Any], interpolation: int, border: int) -> Grey:
    xs, ys = cv2.split((places - 0.5).astype(np.float32, copy=False))
    return cv2.remap(image, xs, ys, interpolation, borderMode=border)


def _patches(ink: Grey, centres: Points) -> NDArray[np.float32]:
    offsets = np.arange(-_PATCH, _PATCH + 1)
    xs, ys = np.floor(centres).astype(int).T[:, :, None] + offsets
    patches = ink[ys.clip(0, ink.shape[0] - 1)[:, :, None], xs.clip(0, ink.shape[1] - 1)[:, None]]
    return np.asarray(patches.reshape(len(centres), len(offsets) ** 2), np.float32)


def _correlation(patches: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    a, b = (rows - rows.mean(axis=1, keepdims=True) for rows in (patches, others))
    return np.asarray((a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1))
