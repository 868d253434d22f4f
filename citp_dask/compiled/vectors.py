"""A 16-lane vector type for Numba kernels, where its own vectorizer does badly: short loops.

The instructions are generic LLVM, so each processor gets its own widest ones. Arrays are
C-contiguous, positions count elements from an array's start, and nothing is bounds-checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16
intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument


class Vector(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


FLOATS, INTEGERS = Vector(types.float32), Vector(types.int32)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _shuffle(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, second or vector, mask)


def _add_neighbours(builder: Any, vector: Any, second: Any = None) -> Any:
    """The sums of lanes 0 and 1, 2 and 3 and so on, of 32 lanes in one vector or in two."""
    even, odd = (_shuffle(builder, vector, range(i, 2 * LANES, 2), second) for i in (0, 1))
    return builder.add(even, odd)


def _add_products(builder: Any, total: Any, factors: Any) -> Any:
    wide = ir.VectorType(ir.IntType(32), 2 * LANES)
    products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
    return builder.add(total, _add_neighbours(builder, products))


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], LANES), align=1)

    return (Vector(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """Integers may be stored to an array of floats."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = args[2]
        if vector.dtype != array.dtype:
            value = builder.sitofp(value, context.get_value_type(Vector(array.dtype)))
        builder.store(value, _address(context, builder, array, args[0], args[1], LANES), align=1)

    return (types.void(array, types.intp, vector), emit) if array.layout == "C" else None


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], 1)
        read_keep_data = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, *read_keep_data])

    return types.void(array, types.intp), emit


@intrinsic
def fill(_: Any, scalar: Any) -> Any:
    """The scalar in every lane: float32 for a float, int32 for an integer."""
    result = FLOATS if isinstance(scalar, types.Float) else INTEGERS

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(result), ir.Undefined)
        first = builder.insert_element(empty, args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return result(result.dtype), emit


@intrinsic
def multiply_add(_: Any, total: Any, x: Any, x_at: Any, w: Any, w_at: Any) -> Any:
    """Add 32 products of int8 or int16 elements, two to a lane (x86's pmaddwd or VNNI)."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        factors = [
            builder.load(_address(context, builder, kind, array, at, 2 * LANES), align=1)
            for kind, array, at in ((x, args[1], args[2]), (w, args[3], args[4]))
        ]
        return _add_products(builder, args[0], factors)

    if x.layout == w.layout == "C" and {x.dtype, w.dtype} <= {types.int8, types.int16}:
        return INTEGERS(INTEGERS, x, types.intp, w, types.intp), emit
    return None


@intrinsic
def couple(_: Any, a: Any, b: Any) -> Any:
    """Two vectors of int8 as one, in which each lane holds two int16: one from each."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        order = [lane + side for lane in range(LANES) for side in (0, LANES)]
        both = _shuffle(builder, args[0], order, args[1])
        wide = builder.sext(both, ir.VectorType(ir.IntType(16), 2 * LANES))
        return builder.bitcast(wide, context.get_value_type(INTEGERS))

    return INTEGERS(Vector(types.int8), Vector(types.int8)), emit


@intrinsic
def multiply_add_couples(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Add to each lane the two products of the couples in that lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        halves = ir.VectorType(ir.IntType(16), 2 * LANES)
        return _add_products(builder, args[0], [builder.bitcast(arg, halves) for arg in args[1:]])

    return INTEGERS(INTEGERS, INTEGERS, INTEGERS), emit


@intrinsic
def lane_sums(_: Any, array: Any, at: Any) -> Any:
    """The `lane_sum` of each of 16 vectors that follow each other in an int32 array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = _address(context, builder, array, args[0], args[1], LANES)
        places = (builder.gep(first, [ir.IntType(32)(i)]) for i in range(LANES))
        sums = [builder.load(place, align=1) for place in places]
        while len(sums) > 1:
            sums = [_add_neighbours(builder, *sums[i : i + 2]) for i in range(0, len(sums), 2)]
        return sums[0]

    return (INTEGERS(array, types.intp), emit) if array.dtype == types.int32 else None


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.add.v{LANES}i32", ir.IntType(32), args)

    return types.int32(INTEGERS), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", args[0].type, args)

    return FLOATS(FLOATS, FLOATS, FLOATS), emit


@intrinsic
def inverse_root(_: Any, vector: Any, floor: Any) -> Any:
    """1 / sqrt(max(vector, floor))."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = args[0].type
        safe = builder.select(builder.fcmp_ordered(">", *args), *args)
        root = _call(builder, f"llvm.sqrt.v{LANES}f32", kind, [safe])
        return builder.fdiv(ir.Constant(kind, [1.0] * LANES), root)

    return FLOATS(FLOATS, FLOATS), emit


@intrinsic
def bits_below(_: Any, vectors: Any, limit: Any) -> Any:
    """One bit for each lane of four vectors: whether it is at most `limit`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        masks = [
            builder.fcmp_ordered("<=", v, args[1]) for v in cgutils.unpack_tuple(builder, args[0])
        ]
        halves = [_shuffle(builder, a, range(2 * LANES), b) for a, b in (masks[:2], masks[2:])]
        whole = _shuffle(builder, halves[0], range(4 * LANES), halves[1])
        return builder.bitcast(whole, ir.IntType(64))

    return types.uint64(types.UniTuple(FLOATS, 4), FLOATS), emit


@intrinsic
def bits_equal(_: Any, array: Any, first: Any, second: Any) -> Any:
    """One bit for each of 64 elements from `first` on: whether it equals that from `second` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        runs = (_address(context, builder, array, args[0], at, 64) for at in args[1:])
        equal = builder.icmp_unsigned("==", *(builder.load(run, align=1) for run in runs))
        return builder.bitcast(equal, ir.IntType(64))

    return types.uint64(array, types.intp, types.intp), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set, in a word that is not zero."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.uint64), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return FLOATS(a, b), lambda context, builder, _, args: getattr(builder, instruction)(*args)

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == FLOATS else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
