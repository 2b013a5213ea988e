"""Generates one-op models over attributes, types and opsets, and records ONNX Runtime's answers in ops.*."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from recording import Array, Recording, evaluate, run

FLOATS = ("f4", "f8", "f2")
SIGNED = (*FLOATS, "i4", "i8", "i1")
NUMBERS = (*SIGNED, "u1", "i2", "u2", "u4", "u8")
MOVED = ("f4", "i8", "?", "f2")  # One type of each width.
TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}
RUNTIME_OPSET = 28  # Later opsets are answered by ONNX's reference evaluator, as ONNX Runtime lacks them.
LAST, FIRST = 2**63 - 1, -(2**63)

rng = np.random.default_rng(0)
recording = Recording()
counts: Counter[str] = Counter()
without_kernel: Counter[str] = Counter()


class Known:
    """An input that Sinew needs to be a constant."""

    def __init__(self, *values: int) -> None:
        self.array = ints(*values)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def some(*shape: int, of: str = "f4", positive: bool = False) -> Array:
    """Small random values, none of them 0."""
    if of == "?":
        return np.array(rng.random(shape) < 0.5)
    size = rng.uniform(0.2, 3, shape) if of[0] == "f" else rng.integers(1, 10, shape)
    sign = 1 if positive or of[0] == "u" else rng.choice([-1, 1], shape)
    return np.array(size * sign).astype(of)


def places(size: int, *shape: int, of: str = "i8") -> Array:
    return np.array(rng.integers(-size, size, shape)).astype(of)


def stored(name: str, array: Array, listed: bool) -> TensorProto:
    if listed:
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor(name, kind, array.shape, array.flatten())
    return numpy_helper.from_array(array, name)


def case(op: str, opset: int, *inputs: Array | Known | None, outputs: int = 1, **attributes: Any) -> None:
    """Records two models: `open` has open sizes and inputs, `fixed` has one input of a fixed shape."""
    names = ["" if value is None else "abcdefgh"[at] for at, value in enumerate(inputs)]
    given = dict(zip(names, inputs, strict=True))
    known = {name: value.array for name, value in given.items() if isinstance(value, Known)}
    arrays = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
    results = [f"y{at}" for at in range(outputs)]

    def declared(name: str, is_open: bool) -> onnx.ValueInfoProto:
        array = arrays[name]
        # The length of a list of sizes, or of a coordinate, decides a rank.
        keeps_last = array.dtype.kind == "i" and op in RANK_FROM_INPUTS and name != RANK_FROM_INPUTS[op]
        shape: list[int | None] = [None if is_open else size for size in array.shape]
        if array.ndim and (keeps_last or op == "If" and name == "a"):
            shape[-1] = array.shape[-1]
        if op == "LSTM" and name == "a":  # The number of steps is fixed.
            shape[0] = array.shape[0]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)

    def model(is_open: bool) -> bytes:
        free = list(arrays) if is_open else list(arrays)[:1]
        constants = {name: array for name, array in (arrays | known).items() if name not in free}
        node = helper.make_node(op, names[:1] if op == "If" else names, results, **attributes)
        graph = helper.make_graph(
            [node],
            "g",
            [declared(name, is_open) for name in free],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [stored(name, array, counts[op] % 2 == 0) for name, array in constants.items()],
        )
        built = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
        return bytes(built.SerializeToString())

    models = {"open": model(True), "fixed": model(False)}
    if op == "Squeeze" and not known and not attributes:  # Its rank would vary.
        del models["open"]
    try:
        answers = run(models["fixed"], arrays) if opset <= RUNTIME_OPSET else evaluate(models["fixed"], arrays)
    except Exception as error:
        if not any(text in str(error) for text in ("NOT_IMPLEMENTED", "Type Error")):
            raise RuntimeError(f"{op} {opset} {inputs} {attributes}") from error
        without_kernel[op] += 1
        return
    assert not any(np.isnan(answer).any() for answer in answers), op
    tolerance = max(TOLERANCES.get(answer.dtype.name, 0) for answer in answers)
    recording.add(f"{op}{counts[op]}", op, models, arrays, answers, tolerance)
    counts[op] += 1


# For each op, the one input whose sizes may all be open.
RANK_FROM_INPUTS = {
    **dict.fromkeys(["Expand", "GatherND", "Reshape", "ScatterND", "Slice", "Split", "Tile"], "a"),
    "ConstantOfShape": "",
}


def arithmetic() -> None:
    for op, of in product(["Abs", "Neg", "Sign", "Relu"], SIGNED):
        case(op, 14, np.append(some(5, of=of), np.zeros(1, of)))
    for op, of in product(["Ceil", "Cos", "Erf", "Exp", "Floor", "Reciprocal", "Round", "Sin"], FLOATS):
        case(op, 13, np.append(some(4, of=of), np.array([0.5, 1.5, -2.5], of)))
    for op, of in product(["Log", "Sqrt"], FLOATS):
        case(op, 11, some(2, 3, of=of, positive=True))
    for op in ["Add", "Sub", "Mul", "Div"]:
        for of in NUMBERS:
            case(op, 14, some(2, 1, 3, of=of), some(2, 1, of=of))
        case(op, 11, some(), some(0, 3))
    for op in ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]:
        for of in ["f4", "f8", "i4", "i8"]:
            column = some(3, 1, of=of)
            case(op, 16, column, column.flatten())
    for op in ["And", "Or", "Xor", "Equal"]:
        case(op, 11, np.array([[True], [False]]), np.array([True, False]))
    case("Not", 11, some(2, 3, of="?"))
    for op, (of, count) in product(["Max", "Min", "Sum", "Mean"], [("f4", 1), ("f4", 3), ("f8", 2), ("i8", 2)]):
        case(op, 13, *[some(*shape, of=of) for shape in [(2, 3), (3,), (2, 1)][:count]])
    for of, fmod in product(["i1", "i4", "i8", "u1"], [0, 1]):
        case("Mod", 13, some(8, of=of), some(8, of=of), fmod=fmod)
    for base, exponent in product(["f4", "f8", "i4", "i8"], ["f4", "i8"]):
        case("Pow", 15, some(2, 3, of=base, positive=exponent == "f4"), np.array([0, 2, 3], exponent))
    case("Pow", 11, np.array([0, 4, 0.3], "f4"), np.array(-0.5, "f4"))
    case("Pow", 15, ints(4, 10, 17), np.array(0.5, "f4"))
    for of in ["f4", "f8", "i8", "u1"]:
        case("Where", 16, some(2, 1, of="?"), some(3, of=of), some(of=of))
        low, high = np.array(1, of), np.array(2, of)
        for bounds in [(low,), (None, high), (low, high), (high, low)]:
            case("Clip", 13, some(8, of=of), *bounds)
    case("Clip", 11, some(3))
    special = np.array([np.inf, -np.inf, np.nan, 1], "f4")
    for negative, positive in product([0, 1], repeat=2):
        case("IsInf", 11, special, detect_negative=negative, detect_positive=positive)
    for op, of in product(["IsInf", "IsNaN"], FLOATS):
        case(op, 20, special.astype(of))
    for of in [*NUMBERS, "?"]:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(of))
        case("Cast", 11, np.append(some(4, positive=of[0] == "u"), np.zeros(1, "f4")), to=kind)
        case("Cast", 19, some(4, of=of), to=TensorProto.DOUBLE, saturate=1)
    case("Cast", 13, ints(300, -1, 2**40), to=TensorProto.INT8)
    for of in MOVED:
        case("CastLike", 15, some(4), some(1, of=of))


def activations() -> None:
    plain = ["Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu"]
    for op, of in product([*plain, "Sigmoid", "Softplus", "Softsign", "Tanh"], ["f4", "f2"]):
        case(op, 20, np.append(some(5, of=of), np.array([0, 30, -30], of)))
    for op, alpha in product(["Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu"], [0.3, 2.0]):
        case(op, 12, some(8), alpha=alpha)
    for op in ["Sigmoid", "Tanh"]:
        case(op, 11, some(6, of="f8"))
    case("Selu", 11, some(6), gamma=0.7)
    case("HardSigmoid", 11, some(6), beta=0.1)
    for form in ["none", "tanh"]:
        case("Gelu", 20, some(8), approximate=form)
    for shape in [(), (3,), (2, 1)]:
        case("PRelu", 16, some(2, 3), some(*shape))
    for op in ["Softmax", "LogSoftmax"]:
        for opset, axis in product([11, 13], [None, 0, 1, -1]):
            case(op, opset, some(2, 3, 2), axis=axis)
        for x in [some(2, 3, of="f8"), some(2, 3, of="f2"), some(2, 3) + 1000, some(0, 3)]:
            case(op, 13, x)
    case("Dropout", 11, some(3), ratio=0.5)
    case("Dropout", 13, some(3), np.array(0.5, "f4"), outputs=2, seed=1)


def linear() -> None:
    pairs = [((2, 3), (3, 2)), ((3,), (3, 2)), ((2, 3), (3,)), ((3,), (3,)), ((2, 2, 3), (3, 1))]
    for a, b in [*pairs, ((2, 1, 2, 3), (2, 3, 1)), ((2, 3), (2, 3, 2)), ((0, 3), (3, 2)), ((2, 0), (0, 2))]:
        case("MatMul", 13, some(*a), some(*b))
    for of in ["f8", "f2", "i4", "i8"]:
        case("MatMul", 11, some(2, 3, of=of), some(3, 2, of=of))
        case("Gemm", 13, some(2, 3, of=of), some(3, 2, of=of), some(2, of=of))
    for (flip_a, flip_b), c in product(product([0, 1], repeat=2), [None, some(2, 1), some(4)]):
        a_matrix, b_matrix = some(2, 3).T if flip_a else some(2, 3), some(4, 3) if flip_b else some(3, 4)
        case("Gemm", 11, a_matrix, b_matrix, c, transA=flip_a, transB=flip_b, alpha=0.5, beta=-2.0)
    case("Gemm", 13, some(2, 3), some(3, 2), some(), beta=0.0)
    for (opset, of), shape in product([(11, "f4"), (15, "f8"), (15, "f2")], [(2, 3), (2, 3, 2)]):
        lists = [some(3, of=of, positive=True) for _ in range(4)]
        case("BatchNormalization", opset, some(*shape, of=of), *lists, epsilon=0.125, momentum=0.5)
    for shape, epsilon in [((2, 3, 4), None), ((1, 3, 2, 2), 0.1)]:
        case("InstanceNormalization", 11, some(*shape), some(3), some(3), epsilon=epsilon)
    for axis, outputs in product([0, 1, -1], [1, 3]):
        tail = (2, 2, 3)[axis:]
        case("LayerNormalization", 17, some(2, 2, 3), some(*tail), some(*tail), axis=axis, outputs=outputs)
    for of in FLOATS:
        case("LayerNormalization", 17, some(2, 4, of=of), some(4, of=of), epsilon=0.125)


def reductions() -> None:
    for name in ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]:
        op = f"Reduce{name}"
        case(op, 11, some(2, 3, 2), axes=[-1, 0])
        case(op, 12, some(2, 3), keepdims=0)
        case(op, 18, some(2, 3, 2), Known(1), keepdims=0)
        case(op, 18, some(2, 2), Known())
        case(op, 18, some(2, 2), noop_with_empty_axes=1)
        case(op, 18, some())
        for of in ["f8", "f2", "i4", "i8"]:
            if name != "LogSumExp" or of[0] == "f":
                case(op, 18, some(2, 3, of=of), Known(-1))
        if name != "Mean":  # The mean of nothing is undefined.
            case(op, 20, some(0, 2), Known(0))
    case("ReduceSum", 13, some(2, 3), Known(0))
    case("ReduceMean", 17, some(2, 3), axes=[0])
    case("ReduceLogSumExp", 18, some(2, 3) + 1000, Known(1))
    for op in ["ReduceMax", "ReduceMin"]:
        case(op, 20, some(4, 2, of="?"), Known(1))
        case(op, 20, some(0, 2, of="i8"), keepdims=0)
    ties = np.array([[1, 3, 3], [1, 1, 3], [0, 3, 0]])
    for op in ["ArgMax", "ArgMin"]:
        for (axis, keep, of), last in product([(0, 1, "f4"), (-1, 0, "i4"), (1, 1, "f8")], [0, 1]):
            case(op, 13, ties.astype(of), axis=axis, keepdims=keep, select_last_index=last)
        case(op, 11, some(3, 2))


def shapes() -> None:
    for of in MOVED:
        x = some(2, 3, of=of)
        case("Identity", 11, x)
        case("Transpose", 13, x)
        case("Expand", 13, x, ints(2, 1, 1))
        case("Tile", 13, x, ints(2, 2))
        case("Concat", 13, x, some(2, 1, of=of), some(2, 0, of=of), axis=-1)
        case("ConstantOfShape", 20, ints(2, 3), value=stored("", some(1, of=of), False))
    case("Concat", 11, some(1, 2), axis=0)
    case("Concat", 11, some(1, 2), some(2, 2), axis=0)
    case("Transpose", 11, some(2, 3, 2), perm=[1, 2, 0])
    for shape, target in [((3, 1), (1, 2)), ((), (2,)), ((2, 3), (3,)), ((1, 2), (0, 2)), ((2,), ())]:
        case("Expand", 11, some(*shape), ints(*target))
    for shape, target in [((1, 3), (2, 1)), ((2, 2), (0, 1)), ((0, 2), (2, 2)), ((2,), (3,))]:
        case("Tile", 11, some(*shape), ints(*target))
    for target in [(-1,), (0, -1), (3, 0, -1), (1, 12), (0, 0, 0)]:
        case("Reshape", 13, some(2, 2, 3), ints(*target))
    case("Reshape", 14, some(2, 0), ints(0, 3), allowzero=1)
    case("Reshape", 11, some(0, 4), ints(-1, 2, 2))
    case("Reshape", 21, some(1, 1), ints())
    for axis in [None, 0, 2, 3, -1, -3]:
        case("Flatten", 13, some(2, 3, 2), axis=axis)
    case("Flatten", 11, some(0, 3, 2))
    for op, axes in product(["Squeeze", "Unsqueeze"], [(0,), (-1,), (2, 0), (-3, -1)]):
        case(op, 11, some(1, 2, 1), axes=axes)
        case(op, 13, some(1, 2, 1), Known(*axes))
    for opset in [11, 13]:
        case("Squeeze", opset, some(1, 2, 1))
    for start, end in [(None, None), (1, None), (None, -1), (-2, 9), (2, 1), (-9, 1)]:
        case("Shape", 15, some(2, 1, 3), start=start, end=end)
    for op, shape in product(["Shape", "Size"], [(), (2, 3), (0, 2)]):
        case(op, 11, some(*shape))
    for target in [(), (2,), (0, 2)]:
        case("ConstantOfShape", 11, ints(*target))
    for of in [*NUMBERS, "?"]:
        case("Constant", 13, value=stored("", some(2, 2, of=of), True))
    forms: dict[str, Any] = {"value_float": 1.5, "value_floats": [1.5, 2.0], "value_int": -3, "value_ints": [1, 2]}
    for key, value in forms.items():
        case("Constant", 12, **{key: value})
    for of, bounds in product(["i8", "i4", "f4"], [(1, 8, 3), (5, -1, -2), (3, 1, 1)]):
        case("Range", 11, *[np.array(bound, of) for bound in bounds])
    case("Range", 11, *[np.array(bound, "f8") for bound in (0.1, 1, 0.25)])


def slices() -> None:
    spans = [(1, 3, 1), (-2, LAST, 1), (0, -1, 2), (3, 1, 1), (-9, 9, 3), (-1, FIRST, -1), (9, 0, -2), (-9, -9, -1)]
    for start, end, step in spans:
        case("Slice", 13, some(2, 4), ints(start), ints(end), Known(-1), ints(step))
    for of in MOVED:
        case("Slice", 11, some(3, 3, of=of), ints(1, 0), ints(3, 2))
    case("Slice", 11, some(3, 3), ints(1, 0), ints(2, 2), Known(1, 0))
    case("Slice", 13, some(3, 2), ints(2).astype("i4"), ints(0).astype("i4"), None, ints(-1).astype("i4"))
    case("Slice", 13, some(0, 2), ints(-2), ints(FIRST), Known(0), ints(-1))
    for axis in [0, -1]:
        case("Split", 11, some(4, 4), axis=axis, outputs=2)
        case("Split", 11, some(4, 4), axis=axis, split=[1, 3], outputs=2)
        case("Split", 13, some(3, 3, of="i8"), ints(1, 0, 2), axis=axis, outputs=3)
        case("Split", 18, some(5, 3), axis=axis, num_outputs=3, outputs=3)
    for pads in [(1, 0, 0, 2), (0, -1, 1, 0), (0, 1, -1, -1), (0, 0, 0, 0)]:
        case("Pad", 11, some(2, 3), Known(*pads))
    for of in MOVED:
        case("Pad", 18, some(2, 2, of=of), Known(1, 1), some(of=of), Known(-1), mode="constant")


def indexing() -> None:
    for axis, shape in product([0, 1, -1], [(), (4,), (2, 2), (0,)]):
        case("Gather", 13, some(3, 3), places(3, *shape), axis=axis)
    for of in MOVED:
        case("Gather", 11, some(3, 2, of=of), places(3, 4, of="i4"))
        case("GatherElements", 11, some(3, 2, of=of), places(3, 4, 2, of="i4"))
        case("GatherND", 11, some(3, 2, of=of), places(3, 4, 1))
        case("ScatterElements", 11, some(3, 2, of=of), np.array([[2, 0], [1, -1]], "i4"), some(2, 2, of=of))
        case("ScatterND", 11, some(3, 2, of=of), np.array([[2], [0]]), some(2, 2, of=of))
        case("NonZero", 13, (some(2, 2, 2, of="?")).astype(of))
    case("NonZero", 11, np.zeros(3, "f4"))
    for axis in [1, -1]:
        case("GatherElements", 13, some(2, 3, 3), places(3, 2, 2, 2), axis=axis)
    for batch, shape in [(0, (2,)), (0, (3, 2)), (0, (2, 1, 3)), (1, (2, 1)), (1, (2, 3, 2)), (2, (2, 3, 1))]:
        case("GatherND", 13, some(2, 3, 2), places(2, *shape), batch_dims=batch)
    for reduction in ["add", "mul", "max", "min"]:
        for axis, of in [(0, "f4"), (-1, "i8"), (1, "f8")]:
            shape = (4, 2) if axis == 0 else (2, 4)
            x, values = some(3, 3, of=of), some(*shape, of=of)
            case("ScatterElements", 18, x, places(3, *shape), values, axis=axis, reduction=reduction)
        case("ScatterElements", 18, some(3), places(3, 0), some(0), reduction=reduction)
        case("ScatterND", 18, some(3, 2), places(3, 5, 1), some(5, 2), reduction=reduction)
        case("ScatterND", 18, some(2, 3, of="i8"), places(2, 5, 2), some(5, of="i8"), reduction=reduction)
    case("ScatterElements", 16, some(3), ints(1, 1), some(2), reduction="none")


def branches() -> None:
    def side(op: str, *inputs: str) -> onnx.GraphProto:
        node = helper.make_node(op, inputs, ["z"], **({"axis": 0} if op == "Concat" else {}))
        return helper.make_graph([node], op, [], [helper.make_empty_tensor_value_info("z")])

    for condition, (opset, other) in product([np.array(True), np.array([False])], [(11, "Mul"), (19, "Concat")]):
        sides = {"then_branch": side("Neg", "b"), "else_branch": side(other, "b", "c")}
        case("If", opset, condition, some(2, 2), some(1, 2), outputs=1, **sides)


def recurrences() -> None:
    steps, batch, features, hidden = 3, 2, 2, 3
    for direction, given in product(["forward", "reverse", "bidirectional"], [3, 4, 8]):
        count = 2 if direction == "bidirectional" else 1
        inputs = [
            some(steps, batch, features),
            some(count, 4 * hidden, features) / 4,
            some(count, 4 * hidden, hidden) / 4,
            some(count, 8 * hidden) / 4,
            np.array([2, 3], "i4"),
            some(count, batch, hidden),
            some(count, batch, hidden),
            some(count, 3 * hidden) / 4,
        ]
        names = ["Sigmoid", "Tanh", "Tanh"] * count if given == 4 else None
        case("LSTM", 14, *inputs[:given], outputs=3, hidden_size=hidden, direction=direction, activations=names)


def running_sums() -> None:
    for (axis, of), exclusive, reverse in product([(0, "f4"), (-1, "i8")], [0, 1], [0, 1]):
        case("CumSum", 14, some(3, 4, of=of), Known(axis), exclusive=exclusive, reverse=reverse)
    for x in [some(2, 3, 2, of="f8"), some(2, 3, of="i4"), some(2, 0)]:
        case("CumSum", 11, x, Known(1), exclusive=1)


def opset_29() -> None:
    for op, of in product(["Log1p", "Expm1"], FLOATS):
        case(op, 29, np.append(some(4, of=of, positive=True), np.array([0, -0.5], of)))
    for shape, flip_a in product([(3,), (2, 3, 3), (0, 3, 3)], [0, 1]):
        case("Gemm", 29, some(*shape), some(2, 3), some(2), transA=flip_a, transB=1, alpha=0.5)
    for of in ["f4", "f2", "i4"]:
        case("ScatterElements", 29, some(3, 2, of=of), places(3, 5, 2), some(5, 2, of=of), reduction="mean")
        case("ScatterND", 29, some(3, 2, of=of), places(3, 5, 1, of="i4"), some(5, 2, of=of), reduction="mean")


if __name__ == "__main__":
    families = [arithmetic, activations, linear, reductions, shapes, slices, indexing, branches]
    for family in [*families, recurrences, opset_29, running_sums]:
        family()
    print("ONNX Runtime has no kernel for:", dict(without_kernel))
    recording.save("ops")
