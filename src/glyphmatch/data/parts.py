"""What the names of files, folders and arrays say about the data in them."""

import re

_PARTS = {
    "train": r"train(ing)?",
    "test": r"(?<!la)test(ing)?|t10k",
    "validation": r"\bval(id\w*)?\b",
}
# The likeliest name comes first.
IMAGE_WORDS = ("images", "image", "imgs", "img", "x", "data", "pixels", "features", "fea")
LABEL_WORDS = ("labels", "label", "lbls", "y", "target", "targets", "gnd")


def part_named(name: str) -> str | None:
    """train, test or validation for a name such as x_train, Testing or t10k-images."""
    words = " ".join(_words(name))
    return next((part for part, pattern in _PARTS.items() if re.search(pattern, words)), None)


def without_part(name: str) -> list[str]:
    """The other words of a name, in lower case: ["x"] for x_train, trainX and Xtest."""
    return re.sub("|".join(_PARTS.values()), " ", " ".join(_words(name))).split()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
