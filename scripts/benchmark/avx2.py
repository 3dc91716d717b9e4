"""Hold glyphmatch and its peers alike to AVX2, as on a CPU without AVX-512 or byte products."""

import os
from importlib.util import find_spec

_SETTINGS = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX,AVX_VNNI",
}


def restrict() -> None:
    """Call this before any of the libraries is imported."""
    os.environ.update(_SETTINGS)
    if find_spec("numkong"):
        import numkong

        for name, present in numkong.get_capabilities().items():
            if present and name not in ("serial", "haswell"):
                numkong.disable_capability(name)
