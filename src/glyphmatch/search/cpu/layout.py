"""Rows as the kernels read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glyphmatch._utils.jit import kernel
from glyphmatch._utils.tensors import aligned_zeros
from glyphmatch.search.cpu.tiles import (
    PANEL,
    ROUNDED_SQUARES,
    ROUNDING,
    SQUARES,
    plane_count,
    word_bytes,
)
from glyphmatch.search.cpu.vectors import QUERY_OFFSET, VECTOR_BYTES

Bytes = NDArray[np.uint8]
Words = NDArray[np.unsignedinteger]

NO_PANELS = np.zeros((0, 0), np.uint8)
NO_TERMS = np.zeros(0, np.int32)

# With fewer queries, most lanes of a panel would idle.
FEWEST_FOR_PANELS = max(2, PANEL // 6)


class Rows(NamedTuple):
    data: Bytes
    """Padded bytes, or for match one bit plane after another. Readable a vector past the end."""
    terms: NDArray[np.int32]
    """For SQUARES, each row's own term of the squared distance."""
    panels: Bytes
    """For queries, `data` again with PANEL rows interleaved; or none."""
    words: int
    """Words in use in a row, or in each of its planes."""


def word_count(operation: int, width: int) -> int:
    return -(-width // (32 if operation > 0 else word_bytes(operation) * plane_count(operation)))


def bit_planes(rows: Bytes, planes: int, width: int, out: Bytes) -> None:
    used = rows[:, : 32 * word_count(planes, width)]
    for plane, part in enumerate(np.split(out, planes, axis=1)):
        part[:] = np.packbits(used & (1 << plane)).reshape(part.shape)


# With queries stored as q - offset,
# |q - r|^2 = sum(q * q) + sum(r * (r - 2 * offset)) - 2 * sum((q - offset) * r).
QUERY_SHIFT, REFERENCE_SHIFT = 0, 2 * QUERY_OFFSET


@kernel
def square_terms(rows: Bytes, shift: int, terms: NDArray[np.int32]) -> None:
    for row in range(len(rows)):
        total = np.int32(0)
        for column in range(rows.shape[1]):
            value = rows[row, column]
            total = np.int32(total + np.int32(np.int16(value) * np.int16(value - shift)))
        terms[row] = total


def query_rows(operation: int, queries: Bytes, width: int) -> Rows:
    count, words = len(queries), word_count(operation, width)
    in_panels = count >= FEWEST_FOR_PANELS
    lanes = count + -count % PANEL if in_panels else count
    data = aligned_zeros((lanes, 4 * words * operation if operation > 0 else queries.shape[1]))
    terms = np.zeros(lanes, np.int32)
    if operation > 0:
        bit_planes(queries, operation, width, data[:count])
    elif operation == SQUARES:
        np.bitwise_xor(queries, QUERY_OFFSET, out=data[:count])
        square_terms(queries, QUERY_SHIFT, terms)
    else:
        data[:count] = queries
    return Rows(data, terms, interleave(operation, data, words) if in_panels else NO_PANELS, words)


def rounded_query_rows(queries: Bytes, width: int) -> tuple[Rows, NDArray[np.int32]]:
    """In panels for ROUNDED_SQUARES, and how far the rounding has moved each, squared."""
    lanes, words = len(queries) + -len(queries) % PANEL, word_count(ROUNDED_SQUARES, width)
    data, (terms, errors) = aligned_zeros((lanes, queries.shape[1])), np.zeros((2, lanes), np.int32)
    _round(queries, data, terms, errors)
    return Rows(data, terms, interleave(ROUNDED_SQUARES, data, words), words), errors


@kernel
def _round(queries: Bytes, out: Bytes, terms: NDArray[np.int32], errors: NDArray[np.int32]) -> None:
    for row in range(len(queries)):
        term = error = np.int32(0)
        for column in range(queries.shape[1]):
            value = np.int16(queries[row, column])
            rounded = np.int16(min(np.int16(value + ROUNDING // 2), np.int16(255)) & -ROUNDING)
            out[row, column] = (rounded - QUERY_OFFSET) // ROUNDING
            term = np.int32(term + rounded * rounded)
            error = np.int32(error + np.int16(rounded - value) * np.int16(rounded - value))
        terms[row], errors[row] = term, error


def interleave(operation: int, data: Bytes, words: int) -> Bytes:
    """Each PANEL rows as one: first words, then second words, and so on."""
    size, used = word_bytes(operation), words * plane_count(operation)
    lanes = np.arange(PANEL)
    if size == 8:  # The order that `vectors.pack` undoes.
        lanes = lanes.reshape(-1, VECTOR_BYTES // 16, 2, 2).swapaxes(1, 2).ravel()
    panels = aligned_zeros((len(data) // PANEL, used * PANEL * size))
    _interleave(data.view(f"u{size}"), lanes, panels.view(f"u{size}"))
    return panels


@kernel
def _interleave(rows: Words, lanes: NDArray[np.intp], panels: Words) -> None:
    for panel in range(len(panels)):
        for lane in range(PANEL):
            source, target = rows[panel * PANEL + lanes[lane]], panels[panel]
            for word in range(len(target) // PANEL):
                target[np.uint64(word * PANEL + lane)] = source[word]
