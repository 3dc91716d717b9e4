"""One step of each distance on a vector register, as LLVM IR for the CPU that Numba targets.

LLVM does not find the byte dot product or the byte distance sum in plain loops, so they are
named here. Where a CPU lacks one, portable IR stands in.
"""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.registry import cpu_target

Builder = Any
Value = Any

I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))

_DOT_PRODUCT = """
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @dot(<16 x i8> %a, <16 x i8> %b) {
  %left = zext <16 x i8> %a to <16 x i32>
  %right = zext <16 x i8> %b to <16 x i32>
  %products = mul <16 x i32> %left, %right
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
  ret i32 %sum
}"""


def has_arm_dot(triple: str, cpu: str, features: str) -> bool:
    """LLVM's list of an ARM host's features omits this one, so see what it compiles."""
    if not triple.startswith(("aarch64", "arm64")):
        return False
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    return "udot" in machine.emit_assembly(binding.parse_assembly(_DOT_PRODUCT))


_TRIPLE, _CPU_NAME, _FEATURE_LIST = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _FEATURE_LIST.split(",")
VECTOR_BYTES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
_HAS_X86_DOT = {64: "+avx512vnni", 32: "+avxvnni"}.get(VECTOR_BYTES) in _FEATURES
HAS_POPCOUNT = "+avx512vpopcntdq" in _FEATURES or VECTOR_BYTES == 16
HAS_ARM_DOT = has_arm_dot(_TRIPLE, _CPU_NAME, _FEATURE_LIST)
# x86 multiplies unsigned by signed bytes, so queries are stored less this. ARM needs no offset.
QUERY_OFFSET = 0 if HAS_ARM_DOT else 128
# Without a dot product, x86 multiplies bytes fastest if one side has only 7 bits.
HAS_NARROW_PRODUCTS = VECTOR_BYTES > 16 and not _HAS_X86_DOT

_MULTIPLY_BYTES = {64: "llvm.x86.avx512.pmaddubs.w.512", 32: "llvm.x86.avx2.pmadd.ub.sw"}
_MULTIPLY_PAIRS = {64: "llvm.x86.avx512.pmaddw.d.512", 32: "llvm.x86.avx2.pmadd.wd"}
_SUM_DIFFERENCES = {64: "llvm.x86.avx512.psad.bw.512", 32: "llvm.x86.avx2.psad.bw"}


def vector_of(element: Any) -> Any:
    return ir.VectorType(element, VECTOR_BYTES * 8 // element.width)


def filled(vector: Any, number: int) -> Value:
    return ir.Constant(vector, [number] * vector.count)


def call(builder: Builder, name: str, returns: Any, *arguments: Value) -> Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def name_of(vector: Any) -> str:
    return f"v{vector.count}i{vector.element.width}"


def shuffle(builder: Builder, left: Value, right: Value, picks: list[int]) -> Value:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def broadcast(builder: Builder, scalar: Value, count: int) -> Value:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, I32(0))
    return shuffle(builder, single, single, [0] * count)


def join(builder: Builder, parts: list[Value]) -> Value:
    while len(parts) > 1:
        picks = list(range(2 * parts[0].type.count))
        parts = [
            shuffle(builder, parts[at], parts[at + 1], picks) for at in range(0, len(parts), 2)
        ]
    return parts[0]


def pack(builder: Builder, left: Value, right: Value) -> Value:
    """The low halves of 64-bit lanes, two from each side in turn, which takes one instruction."""
    left, right = _cast(builder, left, I32), _cast(builder, right, I32)
    count = left.type.count
    picks = [at + offset for at in range(0, count, 4) for offset in (0, 2, count, count + 2)]
    return shuffle(builder, left, right, picks)


def add_products(builder: Builder, sums: Value, reference: Value, query: Value) -> Value:
    """To each 32-bit lane, add the four products of its bytes. See `QUERY_OFFSET`."""
    if HAS_ARM_DOT:
        return _arm_dot(builder, sums, reference, query)
    if _HAS_X86_DOT:
        name = f"llvm.x86.avx512.vpdpbusd.{VECTOR_BYTES * 8}"
        return call(builder, name, sums.type, sums, reference, query)
    # Widened to 16 bits first, because x86's byte multiply-add saturates.
    halves = vector_of(I16)
    left, right, eight = (
        *(builder.bitcast(v, halves) for v in (reference, query)),
        filled(halves, 8),
    )
    low = builder.and_(left, filled(halves, 255)), builder.ashr(builder.shl(right, eight), eight)
    high = builder.lshr(left, eight), builder.ashr(right, eight)
    return builder.add(
        builder.add(sums, _multiply_pairs(builder, *low)), _multiply_pairs(builder, *high)
    )


def add_differences(builder: Builder, sums: Value, left: Value, right: Value) -> Value:
    """To each lane, add the absolute differences of its bytes: four on ARM, otherwise eight."""
    left, right = (builder.bitcast(vector, vector_of(I8)) for vector in (left, right))
    if name := _SUM_DIFFERENCES.get(VECTOR_BYTES):
        return builder.add(sums, call(builder, name, sums.type, left, right))
    if HAS_ARM_DOT:
        gaps = call(builder, "llvm.aarch64.neon.uabd.v16i8", left.type, left, right)
        return _arm_dot(builder, sums, gaps, filled(gaps.type, 1))
    larger = builder.icmp_unsigned(">", left, right)
    gaps = builder.select(larger, builder.sub(left, right), builder.sub(right, left))
    for wider in (I16, I32, I64):
        gaps = _add_neighbours(builder, builder.zext(gaps, ir.VectorType(wider, gaps.type.count)))
    return builder.add(sums, gaps)


def add_set_bits(builder: Builder, sums: Value, bits: Value) -> Value:
    """To each 32-bit lane, add its number of set bits."""
    if HAS_POPCOUNT:
        return builder.add(sums, _count_bits(builder, bits))
    return builder.add(sums, widen(builder, _count_bits(builder, _cast(builder, bits, I8))))


def add_narrow_products(builder: Builder, sums: Value, reference: Value, query: Value) -> Value:
    """Like `add_products` for references below 128, into 16-bit lanes that may wrap."""
    operands = _cast(builder, reference, I8), _cast(builder, query, I8)
    return builder.add(sums, call(builder, _MULTIPLY_BYTES[VECTOR_BYTES], sums.type, *operands))


def add_narrow_set_bits(builder: Builder, sums: Value, bits: Value) -> Value:
    """Like `add_set_bits`, into 8-bit lanes that may wrap."""
    return builder.add(sums, _count_bits(builder, _cast(builder, bits, I8)))


def widen(builder: Builder, sums: Value, factor: int = 1) -> Value:
    """Add up unsigned 8-bit or signed 16-bit lanes within each 32-bit lane, times `factor`."""
    if sums.type.element == I8:
        ones = filled(sums.type, 1)
        sums = call(builder, _MULTIPLY_BYTES[VECTOR_BYTES], vector_of(I16), sums, ones)
    return _multiply_pairs(builder, sums, filled(sums.type, factor))


def _cast(builder: Builder, vector: Value, element: Any) -> Value:
    return builder.bitcast(vector, vector_of(element))


def _count_bits(builder: Builder, bits: Value) -> Value:
    return call(builder, f"llvm.ctpop.{name_of(bits.type)}", bits.type, bits)


def _arm_dot(builder: Builder, sums: Value, left: Value, right: Value) -> Value:
    left, right = _cast(builder, left, I8), _cast(builder, right, I8)
    return call(builder, "llvm.aarch64.neon.udot.v4i32.v16i8", sums.type, sums, left, right)


def _multiply_pairs(builder: Builder, left: Value, right: Value) -> Value:
    if name := _MULTIPLY_PAIRS.get(VECTOR_BYTES):
        return call(builder, name, vector_of(I32), left, right)
    wide = ir.VectorType(I32, left.type.count)
    return _add_neighbours(
        builder, builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    )


def _add_neighbours(builder: Builder, vector: Value) -> Value:
    even, odd = (list(range(first, vector.type.count, 2)) for first in (0, 1))
    return builder.add(
        shuffle(builder, vector, vector, even), shuffle(builder, vector, vector, odd)
    )
