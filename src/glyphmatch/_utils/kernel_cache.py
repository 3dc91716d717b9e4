"""A disk cache for Numba kernels that can cost a recompile, but never a wrong answer.

Numba's own has one unlocked index for all variants of a function, so two processes can leave an
entry pointing at each other's code. It also misses edits to the functions that a kernel calls.
"""

import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize

from glyphmatch._utils.atomic import write_atomically

# Kernels may call those in their own folder and in this one.
_SHARED_KERNELS = Path(__file__).parents[1] / "search" / "cpu"
_CHECKSUM_BYTES = sha256().digest_size


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """One file for each variant, with a checksum of the code, the variant and the sources.

    Raises:
        RuntimeError: no folder is writable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folder = Path(inspect.getfile(function)).parent
        self._sources = _digest_of_sources(folder) + _digest_of_sources(_SHARED_KERNELS)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._checksum(path, code):
            return None
        return self._impl.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        code = serialize.dumps(self._impl.reduce(compiled))
        with suppress(OSError):  # On a full disk, the next process compiles again.
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, self._checksum(path, code) + code)

    def _path(self, signature: Any, codegen: Any) -> Path:
        # The key holds the argument types, the CPU, the bytecode and the closure's values.
        variant = sha256(repr(self._index_key(signature, codegen)).encode()).hexdigest()[:24]
        return Path(self.cache_path, f"{self._impl.filename_base}.{variant}.nbc")

    def _checksum(self, path: Path, code: bytes) -> bytes:
        names = f"{path.name} {numba.__version__} {llvmlite.__version__}".encode()
        return sha256(names + self._sources + code).digest()


@cache
def _digest_of_sources(folder: Path) -> bytes:
    return sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).digest()
