"""Run tests on the kernels of a CPU that this one is not: emulated_cpu.py NAME [pytest's options].

The kernels keep that CPU's vector widths, layouts and choices. Only its own instructions are
replaced, by portable code that follows their manuals. Set NUMBA_CACHE_DIR to an empty folder.
"""

import sys
from unittest.mock import patch

import pytest
from llvmlite import binding, ir
from numba.core.registry import cpu_target

_X86, _AVX512 = "x86_64-unknown-linux-gnu", "+avx2,+avx512f,+avx512bw,+avx512vl"
CPUS = {
    "skylake-avx512": (_X86, _AVX512),
    "icelake-server": (_X86, f"{_AVX512},+avx512vnni,+avx512vpopcntdq"),
    "neoverse-n1": ("aarch64-unknown-linux-gnu", ""),
}


def emulate(cpu):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    triple, features = CPUS[cpu]
    codegen = cpu_target.target_context.codegen()
    with patch.object(codegen, "magic_tuple", lambda: (triple, cpu, features)):
        from glyphmatch.search.cpu import vectors
    assert vectors.VECTOR_BYTES == 64 or vectors.HAS_ARM_DOT
    real_call = vectors.call

    def call(builder, name, returns, *arguments):
        if not name.startswith(("llvm.x86.", "llvm.aarch64.")):
            return real_call(builder, name, returns, *arguments)
        instruction = name.split(".")[3]
        *running, left, right = arguments
        bits, signs = {
            "pmaddubs": (8, "us"),
            "pmaddw": (16, "ss"),
            "vpdpbusd": (8, "us"),
            "udot": (8, "uu"),
            "psad": (8, "uu"),
            "uabd": (8, "uu"),
        }[instruction]
        count = vectors.VECTOR_BYTES * 8 // bits
        given, wide = (ir.VectorType(ir.IntType(size), count) for size in (bits, 32))
        left, right = (
            (builder.sext if sign == "s" else builder.zext)(builder.bitcast(side, given), wide)
            for side, sign in zip((left, right), signs, strict=True)
        )
        if instruction in ("psad", "uabd"):
            is_larger = builder.icmp_signed(">", left, right)
            terms = builder.select(is_larger, builder.sub(left, right), builder.sub(right, left))
        else:
            terms = builder.mul(left, right)
        while terms.type.count > returns.count:
            terms = vectors._add_neighbours(builder, terms)
        if instruction == "pmaddubs":
            for comparison, end in ((">", 32767), ("<", -32768)):
                end = vectors.filled(terms.type, end)
                terms = builder.select(builder.icmp_signed(comparison, terms, end), end, terms)
        terms = (builder.zext if returns.element.width > 32 else builder.trunc)(terms, returns)
        return builder.add(*running, terms) if running else terms

    vectors.call = call


if __name__ == "__main__":
    emulate(sys.argv[1])
    sys.exit(pytest.main(sys.argv[2:]))
