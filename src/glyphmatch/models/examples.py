"""Classifiers that keep their training images and answer by searching them."""

from abc import abstractmethod
from math import inf
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.tensors import GrowingTensor, new_zeros
from glyphmatch.embeddings.base import Embedding, Pixels
from glyphmatch.errors import check_choice
from glyphmatch.models.base import Classifier
from glyphmatch.models.inputs import as_labels, check_same_kind
from glyphmatch.search.index import Index, Progress, check_k


class ExampleClassifier(Classifier):
    """Stores each example's image, class and embedded row, and takes more at any time."""

    k: int
    metric: str
    backend: str
    batch_size: int | None

    _subsets: dict[tuple[bytes, int], tuple[Index, Tensor]]

    @abstractmethod
    def _new_embedding(self) -> Embedding: ...

    @property
    def route_(self) -> str:
        return self.index_.route

    @property
    def images_(self) -> Tensor:
        """The stored images (n, *image_shape_), as `Decision.neighbours` numbers them.

        They are uint8, unless the model was fitted on values that are no bytes.
        """
        if self._images is None:
            return self.index_.references.view(-1, *self.image_shape_)
        return self._images.rows

    @property
    def targets_(self) -> Tensor:
        """Each stored image's position in `classes_`, shape (n,)."""
        return self._target_of_code[self._codes.rows]

    @property
    def n_samples_fit_(self) -> int:
        return len(self.index_)

    def examples(self, rows: Any) -> tuple[NDArray[np.uint8], NDArray[Any]]:
        """(images on 0-255, labels) of some stored rows, to show as evidence."""
        numbers, stored = torch.as_tensor(rows, dtype=torch.int64), self.images_
        images = self._to_bytes(stored[numbers.to(stored.device)])
        return images.cpu().numpy(), self.classes_[self._targets_of(numbers).cpu().numpy()]

    def nearest_among(self, images: Tensor, classes: NDArray[np.bool_], count: int) -> Tensor:
        """The stored rows nearest to redrawn images, among the classes marked in `classes`.

        The shape is (n, count), or narrower where those classes have fewer examples.
        """
        key = classes.tobytes(), len(self.index_)
        if (subset := self._subsets.get(key)) is None:
            rows = torch.tensor(classes, device=self.device_)[self.targets_].nonzero()[:, 0]
            if len(rows) == 0:
                return rows.view(len(images), 0)
            references = self.index_.references
            subset = self._new_index(references[rows.to(references.device)]), rows
            self._subsets = {key: subset}
        index, rows = subset
        queries = self.embedding_(self._from_bytes(images))
        return rows[index.search(queries, min(count, len(rows)))[1]]

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Add examples, of known or new classes. They count from the next prediction.

        The time taken depends on the new examples, not on those stored. An unfitted model is
        fitted. `classes`, as in scikit-learn, names classes that may have no example yet.
        """
        declared = None if classes is None else as_labels(classes, np.size(classes))
        if hasattr(self, "classes_"):
            self.check_fitted()
            values, y = self._gather(X, y, needs_labels=True)
            self._add(self._prepare(values), as_labels(y, len(values)))
        else:
            self.fit(X, y)
        if declared is not None:
            self._codes_for(declared)
        return self

    def kneighbors(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        progress: Progress | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]] | NDArray[np.int64]:
        """(distances, training rows) of the nearest examples, each of shape (n, n_neighbors).

        L2 is not squared, and distances between pixels are on the training images' scale.
        Without X, each training image gets its neighbours other than itself.
        """
        self.check_fitted()
        k = self._voters(len(self.index_) - (X is None)) if n_neighbors is None else n_neighbors
        if X is None:
            distances, rows = self._search_among_references(k, progress)
        else:
            distances, rows = self._search(self.embedding_(self.checked_images(X)), k, progress)
        if not return_distance:
            return rows.cpu().numpy()
        return self._lengths(distances).cpu().numpy(), rows.cpu().numpy()

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse (n, stored rows) matrix of ones or, by `mode`, of distances."""
        from scipy.sparse import csr_matrix

        check_choice("mode", mode, ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        entries = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return csr_matrix((entries, rows.ravel(), starts), shape=(len(rows), len(self.index_)))

    def _lengths(self, distances: Tensor) -> Tensor:
        """The index's distances in users' terms: rooted, and on the scale of their values."""
        metric, p, lengths = self.index_.metric, self.index_.p, distances.double()
        if metric in ("match", "cosine"):
            return lengths
        if metric != "l1" and p != inf:
            lengths = lengths.pow(1 / p)
        return lengths / self.scale_.gain if isinstance(self.embedding_, Pixels) else lengths

    def _evidence_of(self, distances: Tensor, rows: Tensor) -> dict[str, Tensor]:
        """A search's result as fields of `Decision`."""
        return {
            "neighbours": rows.to(self.images_.device),
            "distances": self._lengths(distances),
            "neighbour_classes": self._targets_of(rows),
        }

    def _new_index(self, rows: Tensor) -> Index:
        return Index(rows, self.metric, self.device_, backend=self.backend)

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
        self.index_ = self._new_index(rows)
        self._subsets = {}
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
        return self._target_of_code[self._codes.rows[rows.to(self.device_)]]

    def _search(
        self, queries: Tensor, k: int, progress: Progress | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.index_.search(queries, k, batch_size=self.batch_size, progress=progress)

    def _search_among_references(self, k: int, progress: Progress | None) -> tuple[Tensor, Tensor]:
        count = len(self.index_)
        k = check_k(k, count - 1)
        distances, rows = self._search(self.index_.references, k + 1, progress)
        others = rows != torch.arange(count, device=rows.device)[:, None]
        # Behind enough earlier copies of itself, a row is not among its own neighbours.
        others[:, -1] &= ~others.all(dim=1)
        return distances[others].view(count, k), rows[others].view(count, k)
