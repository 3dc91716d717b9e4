"""How far a model's confidence can be trusted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BINS = 15
SHARES_SET_ASIDE = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)


def calibration(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> dict[str, Any]:
    """Scores of the confidence as a forecast of "this answer is right"."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(np.int64)
    gaps = np.bincount(bins, weights=confidence - right)
    errors = errors_left(confidence, right)
    counts = [int(share * len(right)) for share in SHARES_SET_ASIDE]
    return {
        "expected_calibration_error": float(np.abs(gaps).sum() / len(right)),
        "bins": BINS,
        "brier": float(np.mean((confidence - right) ** 2)),
        "brier_of_best_constant": float(right.var()),
        "set_aside": [
            {"share": share, "kept": len(right) - count, "errors": int(errors[count])}
            for share, count in zip(SHARES_SET_ASIDE, counts, strict=True)
        ],
    }


def errors_left(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> NDArray[np.int64]:
    """At position i, the errors that remain once the i least confident answers are set aside."""
    wrong = ~right[np.argsort(confidence, kind="stable")]
    return np.cumsum(wrong[::-1].astype(np.int64))[::-1]
