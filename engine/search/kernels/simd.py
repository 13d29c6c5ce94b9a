"""A numba type for a vector of eight doubles, which LLVM lowers to the CPU's SIMD instructions.

numba does not auto-vectorise the search's loops. Vectors support + - * /, and are stored in
C-ordered arrays of shape (panels, rows, LANE_COUNT). `load` and `store` do not check bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from wavepick.engine.search.kernels.workspace import LANE_COUNT

Vector = Any
_LLVM_VECTOR_TYPE = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"float64x{LANE_COUNT}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR_TYPE)


_VECTOR = _VectorType()
_INDEX = types.int64
_PANEL_ARRAY = types.Array(types.float64, 3, "C")


def _define_intrinsic(
    return_type: Any, *operands: Any, name: Any = None
) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that registers an LLVM emitter, (builder, *values), as an intrinsic."""

    def register(emit: Callable[..., Any]) -> Any:
        def stub(*_: Any) -> None:
            raise TypeError(f"{emit.__name__} can only be called from a compiled kernel")

        def lower_call(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = list(arguments)
            if operands[0] == _PANEL_ARRAY:
                values[0] = context.make_array(_PANEL_ARRAY)(context, builder, values[0])
            return emit(builder, *values)

        class Template(ConcreteTemplate):  # type: ignore[misc]
            key = name or stub
            cases = (return_type(*operands),)

        infer_global(Template.key, types.Function(Template))
        lower_builtin(Template.key, *operands)(lower_call)
        return Template.key

    return register


def _emit_address(builder: Any, array: Any, panel: Any, row: Any) -> Any:
    # Separate offsets let LLVM fold constant rows and lanes into the instruction.
    address = builder.bitcast(array.data, _LLVM_VECTOR_TYPE.as_pointer())
    for offset in (builder.mul(panel, builder.extract_value(array.shape, 1)), row):
        address = builder.gep(address, [offset], inbounds=True)
    return address


def _emit_shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, LANE_COUNT)(lanes))


def _emit_splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_LLVM_VECTOR_TYPE(ir.Undefined), scalar, _INT32(0))
    return _emit_shuffle(builder, first, [0] * LANE_COUNT)


def _emit_call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _emit_bitmask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANE_COUNT)), _INT64)


@_define_intrinsic(_VECTOR, _PANEL_ARRAY, _INDEX, _INDEX)
def load(builder: Any, array: Any, panel: Any, row: Any) -> Any:
    return builder.load(_emit_address(builder, array, panel, row), align=8)


@_define_intrinsic(types.void, _PANEL_ARRAY, _INDEX, _INDEX, _VECTOR)
def store(builder: Any, array: Any, panel: Any, row: Any, vector: Any) -> None:
    builder.store(vector, _emit_address(builder, array, panel, row), align=8)


@_define_intrinsic(_VECTOR, _PANEL_ARRAY, _INDEX, _INDEX, _INDEX)
def broadcast(builder: Any, array: Any, panel: Any, row: Any, lane: Any) -> Any:
    """Return array[panel, row, lane] in every lane."""
    first = builder.bitcast(_emit_address(builder, array, panel, row), array.data.type)
    return _emit_splat(builder, builder.load(builder.gep(first, [lane], inbounds=True)))


@_define_intrinsic(_VECTOR, types.float64)
def splat(builder: Any, scalar: Any) -> Any:
    return _emit_splat(builder, scalar)


@_define_intrinsic(_VECTOR, _INDEX)
def build_lane_indices(builder: Any, first: Any) -> Any:
    """Return the vector (first, first + 1, ...)."""
    start = _emit_splat(builder, builder.sitofp(first, ir.DoubleType()))
    return builder.fadd(start, _LLVM_VECTOR_TYPE([float(lane) for lane in range(LANE_COUNT)]))


@_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, _VECTOR)
def add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Return total + a * b, fused if the CPU has FMA."""
    return _emit_call(builder, f"llvm.fmuladd.v{LANE_COUNT}f64", a, b, total)


@_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, _VECTOR)
def subtract_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Return total - a * b, fused if the CPU has FMA."""
    return _emit_call(builder, f"llvm.fmuladd.v{LANE_COUNT}f64", builder.fneg(a), b, total)


@_define_intrinsic(types.float64, types.float64, types.float64)
def compute_product_error(builder: Any, a: Any, b: Any) -> Any:
    """Return the exact rounding error of the scalar product a * b."""
    return _emit_call(builder, "llvm.fma.f64", a, b, builder.fneg(builder.fmul(a, b)))


@_define_intrinsic(_VECTOR, _VECTOR)
def compute_sqrt(builder: Any, vector: Any) -> Any:
    return _emit_call(builder, f"llvm.sqrt.v{LANE_COUNT}f64", vector)


@_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
def select_if_greater(builder: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where a > b, and `if_false` in the rest, NaN included."""
    return builder.select(builder.fcmp_ordered(">", a, b), if_true, if_false)


@_define_intrinsic(_INDEX, _VECTOR, _VECTOR)
def compare_greater(builder: Any, a: Any, b: Any) -> Any:
    """Return the bitmask of the lanes where a > b. NaN compares false."""
    return _emit_bitmask(builder, builder.fcmp_ordered(">", a, b))


@_define_intrinsic(types.float64, _VECTOR)
def sum_lanes(builder: Any, vector: Any) -> Any:
    """Return the sum of the lanes, in a fixed order so that rounding is the same on every CPU."""
    for distance in (4, 2, 1):
        partners = [lane ^ distance for lane in range(LANE_COUNT)]
        vector = builder.fadd(vector, _emit_shuffle(builder, vector, partners))
    return builder.extract_element(vector, _INT32(0))


@_define_intrinsic(_INDEX, _INDEX)
def count_trailing_zeros(builder: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit."""
    return builder.cttz(bits, cgutils.true_bit)


@_define_intrinsic(types.void, types.boolean)
def disable_unrolling(builder: Any, _: Any) -> None:
    """Prevent LLVM from unrolling the enclosing loop, which would slow a short loop."""
    empty_assembly = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    builder.call(empty_assembly, [], attrs=("convergent", "nounwind"))


@_define_intrinsic(_INDEX, _INDEX)
def count_set_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, name=operator.add)(ir.IRBuilder.fadd)
_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, name=operator.sub)(ir.IRBuilder.fsub)
_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, name=operator.mul)(ir.IRBuilder.fmul)
_define_intrinsic(_VECTOR, _VECTOR, _VECTOR, name=operator.truediv)(ir.IRBuilder.fdiv)
