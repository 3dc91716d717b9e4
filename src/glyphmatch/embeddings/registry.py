"""Embeddings by name."""

from glyphmatch.embeddings.base import Embedding, Pixels
from glyphmatch.embeddings.gradients import Gradients
from glyphmatch.embeddings.moments import Deskewed
from glyphmatch.embeddings.tuples import TupleCodes
from glyphmatch.errors import check_choice

EMBEDDINGS = ("pixels", "pairs", "deskewed", "gradients")


def make_embedding(
    name: str, *, tuple_size: int = 2, threshold: int = 128, seed: int = 0
) -> Embedding:
    check_choice("embedding", name, EMBEDDINGS)
    if name == "pairs":
        return TupleCodes(tuple_size, threshold, seed)
    if name == "deskewed":
        return Deskewed()
    if name == "gradients":
        return Gradients()
    return Pixels()
