"""Classifiers that keep their training images and answer by searching them."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor, new_zeros
from glyphmatch.embeddings.base import Embedding, Pixels
from glyphmatch.models.base import Classifier
from glyphmatch.models.inputs import as_labels, check_same_kind
from glyphmatch.search.index import Index, Progress, check_k


class ExampleClassifier(Classifier):
    """Stores each example's image, class and embedded row, and takes more at any time."""

    k: int
    metric: str
    backend: str
    batch_size: int | None

    @abstractmethod
    def _new_embedding(self) -> Embedding: ...

    @property
    def route_(self) -> str:
        return self.index_.route

    @property
    def images_(self) -> Tensor:
        """The stored images, uint8 (n, height, width), as `Decision.neighbours` numbers them."""
        if self._images is None:
            return self.index_.references.view(-1, *self.image_shape_)
        return self._images.rows

    @property
    def targets_(self) -> Tensor:
        """Each stored image's position in `classes_`, shape (n,)."""
        return self._target_of_code[self._codes.rows]

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add examples, of known or new classes. They count from the next prediction.

        The time taken depends on the new examples, not on those stored. An unfitted model is
        fitted. `classes`, as in scikit-learn, names classes that may have no example yet.
        """
        declared = None if classes is None else as_labels(classes, np.size(classes))
        if hasattr(self, "classes_"):
            images = self._checked_images(X)
            self._add(images, as_labels(y, len(images)))
        else:
            self.fit(X, y)
        if declared is not None:
            self._codes_for(declared)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]] | NDArray[np.int64]:
        """(distances, training rows) of the nearest examples, each of shape (n, n_neighbors).

        L2 is not squared, and distances between pixels are on the training images' scale.
        Without X, each training image gets its neighbours other than itself.
        """
        self._check_fitted()
        k = self._voters(len(self.index_) - (X is None)) if n_neighbors is None else n_neighbors
        if X is None:
            distances, rows = self._search_among_references(k)
        else:
            distances, rows = self._search(self.embedding_(self._checked_images(X)), k)
        if not return_distance:
            return rows.cpu().numpy()
        lengths = distances.double().sqrt() if self.metric == "l2" else distances.double()
        if self.metric != "match" and isinstance(self.embedding_, Pixels):
            lengths *= self.scale_.pixel_max / 255
        return lengths.cpu().numpy(), rows.cpu().numpy()

    def _voters(self, available: int) -> int:
        """How many neighbours to ask for."""
        return self.k

    def _fit(self, images: Tensor, targets: Tensor) -> None:
        self.embedding_ = self._new_embedding()
        self.embedding_.fit(images)
        self._keep(self.embedding_(images), targets, images)

    def _state(self) -> dict[str, Tensor]:
        state = {"rows": self.index_.references, "targets": self.targets_}
        if self._images is not None:
            state["images"] = self._images.rows
        return state | self.embedding_.state()

    def _restore(self, state: dict[str, Tensor]) -> None:
        self.embedding_ = self._new_embedding()
        self.embedding_.restore(state)
        images = state["rows" if isinstance(self.embedding_, Pixels) else "images"]
        self._keep(state["rows"], state["targets"], images)

    def _keep(self, rows: Tensor, targets: Tensor, images: Tensor) -> None:
        self.index_ = Index(rows, self.metric, self.device_, backend=self.backend)
        self._images = None
        if not isinstance(self.embedding_, Pixels):
            copy = new_zeros(tuple(images.shape), torch.uint8, self.device_).copy_(images)
            self._images = GrowingTensor(copy)
        # A class keeps its code for good, so a new class that sorts first renumbers no example.
        self._codes = GrowingTensor(targets)
        self._target_of_code = torch.arange(len(self.classes_), device=self.device_)

    def _add(self, images: Tensor, labels: NDArray[Any]) -> None:
        if len(images):
            self._append(self.embedding_(images), self._codes_for(labels), images)

    def _append(self, rows: Tensor, codes: Tensor, images: Tensor) -> None:
        self._codes.append(codes)
        if self._images is not None:
            self._images.append(images)
        self.index_.add(rows)

    def _codes_for(self, labels: NDArray[Any]) -> Tensor:
        """Each label's code. Labels not seen before join `classes_`."""
        check_same_kind(labels, self.classes_)
        coded = self.classes_[self._target_of_code.cpu().numpy()]
        coded = np.concatenate([coded, np.setdiff1d(labels, coded)])
        code_of_target = np.argsort(coded)
        self.classes_ = coded[code_of_target]
        self._target_of_code = torch.from_numpy(np.argsort(code_of_target)).to(self.device_)
        codes = code_of_target[np.searchsorted(self.classes_, labels)]
        return torch.from_numpy(codes).to(self.device_)

    def _targets_of(self, rows: Tensor) -> Tensor:
        return self._target_of_code[self._codes.rows[rows]]

    def _search(
        self, queries: Tensor, k: int, progress: Progress | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.index_.search(queries, k, batch_size=self.batch_size, progress=progress)

    def _search_among_references(self, k: int) -> tuple[Tensor, Tensor]:
        count = len(self.index_)
        k = check_k(k, count - 1)
        distances, rows = self._search(self.index_.references, k + 1)
        others = rows != torch.arange(count, device=rows.device)[:, None]
        # Behind enough earlier copies of itself, a row is not among its own neighbours.
        others[:, -1] &= ~others.all(dim=1)
        return distances[others].view(count, k), rows[others].view(count, k)
