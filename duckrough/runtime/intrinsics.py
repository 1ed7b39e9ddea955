"""The LLVM instructions behind `lanes.py`, which says what each does. This loads numba."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from duckrough.runtime.target import CHECKED, WIDTH

_INT32 = ir.IntType(32)
_OCTET = 8  # Lanes that every CPU can permute at once.
_HALF = WIDTH // 2


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Any) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _is_float(lanes: Any) -> bool:
    return isinstance(lanes.dtype, types.Float)


def _repeat(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    first = builder.insert_element(undefined, scalar, _INT32(0))
    return builder.shuffle_vector(first, undefined, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    dtype = signature.args[0].dtype
    return [
        value
        if isinstance(kind, _LanesType)
        else _repeat(builder, context.cast(builder, value, kind, dtype))
        for kind, value in zip(signature.args, args, strict=True)
    ]


def _call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    overloaded = args[0].type
    if isinstance(overloaded, ir.VectorType):
        name += f".v{overloaded.count}{overloaded.element.intrinsic_name}"
    else:
        name += f".{overloaded.intrinsic_name}"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _compare(builder: Any, lanes: Any, symbol: str, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if _is_float(lanes) else builder.icmp_signed
    return compare(symbol, left, right)


def _define_operator(function: Any, instruction: str) -> None:
    is_comparison = not instruction.isidentifier()

    def typer(left: Any, right: Any) -> Any:
        if not isinstance(left, _LanesType):
            return None
        return _LanesType(types.boolean) if is_comparison else left

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, operands = signature.args[0], _operands(context, builder, signature, args)
        if is_comparison:
            return _compare(builder, lanes, instruction, *operands)
        return getattr(builder, "f" * _is_float(lanes) + instruction)(*operands)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _LanesType, _LanesType)(lower)
    lower_builtin(function, _LanesType, types.Number)(lower)


for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}.items():
    _define_operator(_function, _instruction)


def _address(context: Any, builder: Any, signature: Any, args: Any, span: int = WIDTH) -> Any:
    """Point at `span` elements from array[index] on."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(index_type, types.Integer):
        offset = context.cast(builder, args[1], index_type, types.intp)
    else:
        index = [
            context.cast(builder, value, kind, types.intp)
            for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
        ]
        shape = [*cgutils.unpack_tuple(builder, array.shape)[:-1], cgutils.intp_t(WIDTH)]
        index += [cgutils.intp_t(0)] * (len(shape) - len(index))
        offset = index[0]
        for position, extent in zip(index[1:], shape[1:], strict=True):
            offset = builder.add(builder.mul(offset, extent), position)
    if CHECKED:
        beyond = builder.icmp_signed(">", builder.add(offset, cgutils.intp_t(span)), array.nitems)
        with cgutils.if_unlikely(builder, builder.or_(beyond, cgutils.is_neg_int(builder, offset))):
            context.call_conv.return_user_exc(builder, IndexError, ("lanes outside their array",))
    return builder.gep(array.data, [offset])


def load(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
        return builder.load(address, align=1, typ=vector)

    return _LanesType(array.dtype)(array, index), lower


def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return (types.void(array, index, lanes), lower) if array.dtype == lanes.dtype else None


def pack(typing: Any, array: Any, index: Any, lanes: Any, mask: Any) -> Any:
    """Eight lanes at a time are permuted by the order that a table holds for their bits."""
    order_type = ir.VectorType(ir.IntType(8), _OCTET)
    orders = [
        order_type(sorted(range(_OCTET), key=lambda lane: -(byte >> lane & 1)))
        for byte in range(1 << _OCTET)
    ]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = ir.ArrayType(order_type, len(orders))(orders)
        table = context.insert_unique_const(builder.module, "lane_orders", table)
        address = _address(context, builder, signature, args)
        indices = ir.VectorType(_INT32, _OCTET)
        for start in range(0, WIDTH, _OCTET):
            byte = builder.lshr(args[3], cgutils.intp_t(start))
            byte = builder.and_(byte, cgutils.intp_t(len(orders) - 1))
            order = builder.zext(builder.load(builder.gep(table, [_INT32(0), byte])), indices)
            packed = octet = _shuffle(builder, args[2], range(start, start + _OCTET))
            for lane in map(_INT32, range(_OCTET)):
                value = builder.extract_element(octet, builder.extract_element(order, lane))
                packed = builder.insert_element(packed, value, lane)
            builder.store(packed, builder.bitcast(address, packed.type.as_pointer()), align=1)
            address = builder.gep(address, [builder.ctpop(byte)])

    fits = array.dtype.bitwidth == lanes.dtype.bitwidth
    return (types.void(array, index, lanes, types.intp), lower) if fits else None


def lane_numbers(typing: Any) -> Any:
    return _LanesType(types.int32)(), lambda *_: ir.VectorType(_INT32, WIDTH)(list(range(WIDTH)))


def item(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, span=1))

    return array.dtype(array, index), lower


def repeat(typing: Any, scalar: Any) -> Any:
    return _LanesType(scalar)(scalar), lambda context, builder, _, args: _repeat(builder, args[0])


def _selection(symbol: str) -> Callable[..., Any]:
    def select(typing: Any, left: Any, right: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first, second = _operands(context, builder, signature, args)
            return builder.select(_compare(builder, left, symbol, first, second), first, second)

        return left(left, right), lower

    return select


larger = _selection(">")
smaller = _selection("<")


def magnitude(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _is_float(lanes):
            return _call_llvm(builder, "fabs", args[0].type, args[0])
        return _call_llvm(builder, "abs", args[0].type, args[0], cgutils.false_bit)

    return lanes(lanes), lower


def square_root(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, "sqrt", args[0].type, args[0])

    return lanes(lanes), lower


def multiply_add(typing: Any, lanes: Any, factor: Any, term: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(
            builder, "fmuladd", args[0].type, *_operands(context, builder, signature, args)
        )

    return lanes(lanes, factor, term), lower


def add_square(typing: Any, total: Any, term: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, "fmuladd", args[0].type, args[1], args[1], args[0])

    return total(total, term), lower


def to_int16(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptosi(args[0], ir.VectorType(ir.IntType(16), WIDTH))

    return _LanesType(types.int16)(lanes), lower


def tally(typing: Any, counters: Any, condition: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0], builder.sext(args[1], args[0].type))

    return counters(counters, condition), lower


def lane_sum(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = _call_llvm(builder, "vector.reduce.add", args[0].type.element, args[0])
        return builder.sext(total, cgutils.intp_t)

    return types.intp(lanes), lower


def lane_max(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        call = _call_llvm(builder, "vector.reduce.fmax", args[0].type.element, args[0])
        call.fastmath.add("nnan")
        return call

    return lanes.dtype(lanes), lower


def bits(typing: Any, condition: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), cgutils.intp_t)

    return types.intp(condition), lower


def count_bits(typing: Any, mask: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.intp(types.intp), lower


def lowest_bit(typing: Any, mask: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.intp(types.intp), lower


def exponents(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raw = builder.bitcast(args[0], ir.VectorType(_INT32, WIDTH))
        biased = builder.lshr(raw, _repeat(builder, _INT32(23)))
        narrow = builder.trunc(biased, ir.VectorType(ir.IntType(8), WIDTH))
        return builder.sub(narrow, _repeat(builder, ir.IntType(8)(127)))

    return _LanesType(types.int8)(lanes), lower


def to_int32(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sext(args[0], ir.VectorType(_INT32, WIDTH))

    return _LanesType(types.int32)(lanes), lower


def count_ones(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(cgutils.intp_t, WIDTH * lanes.dtype.bitwidth // cgutils.intp_t.width)
        ones = _call_llvm(builder, "ctpop", words, builder.bitcast(args[0], words))
        return _call_llvm(builder, "vector.reduce.add", cgutils.intp_t, ones)

    return types.intp(lanes), lower


def _shuffle(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def upper_halves(typing: Any, lanes: Any) -> Any:
    """Lanes i and i + 16 share a word, for a shift and a blend. Their own order would cost more."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raw = builder.bitcast(args[0], ir.VectorType(_INT32, WIDTH))
        low, high = (_shuffle(builder, raw, range(at, at + _HALF)) for at in (0, _HALF))
        shifted = builder.lshr(low, low.type([16] * _HALF))
        joined = builder.or_(shifted, builder.and_(high, high.type([-1 << 16] * _HALF)))
        return builder.bitcast(joined, ir.VectorType(ir.IntType(16), WIDTH))

    return _LanesType(types.int16)(lanes), lower


def in_lane_order(typing: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], [*range(0, WIDTH, 2), *range(1, WIDTH, 2)])

    return lanes(lanes), lower
