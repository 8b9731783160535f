"""Writes ONNX files, with no help from the onnx package. As a program, it writes the fuzzer's seeds to a folder."""

import json
import struct
import sys
from pathlib import Path

import numpy as np

from tests.support.vocabularies import WORD_PIECES, word_piece

TYPES = ["", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "", "bool", "float16", "float64"]
FLOAT, INT64, BOOL = 1, 7, 9


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Of pairs of a field's number and its value. A list is a repeated field."""
    parts = []
    for number, values in fields:
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts.append(varint(number << 3) + varint(value))
            elif isinstance(value, float):
                parts.append(varint(number << 3 | 5) + struct.pack("<f", value))
            else:
                data = value.encode() if isinstance(value, str) else value
                parts.append(varint(number << 3 | 2) + varint(len(data)) + data)
    return b"".join(parts)


def tensor(name, array, *instead_of_raw):
    array = np.asarray(array, np.float32 if isinstance(array, float) else None)
    elements = instead_of_raw or [(9, array.tobytes())]
    return message((1, list(array.shape)), (2, TYPES.index(array.dtype.name)), (8, name), *elements)


def external(name, array, **entries):
    return tensor(name, array, (13, [message((1, key), (2, str(value))) for key, value in entries.items()]), (14, 1))


class Reference(str):
    """To an attribute of the function's caller."""


def attribute(name, value):
    if isinstance(value, Reference):
        return message((1, name), (21, value))
    if isinstance(value, np.ndarray):
        return message((1, name), (20, 4), (5, tensor("", value)))
    is_list = isinstance(value, list)
    kind = {float: 1, int: 2, str: 3, bytes: 5}[type(value[0] if is_list else value)] + 5 * is_list
    return message((1, name), (20, kind), (kind + 1, value))


def node(text, domain="", **attributes):
    """Such as "y = Add x b", in which _ is an input or an output that is left out."""
    outputs, call = ([word.strip("_") and word for word in side.split()] for side in text.split("="))
    listed = [attribute(*each) for each in attributes.items()]
    return message((1, call[1:]), (2, outputs), (4, call[0]), (5, listed), (7, domain))


def port(name, dtype=None, shape=None):
    axes = [] if shape is None else [message((1, [message((1 + isinstance(size, str), size)) for size in shape]))]
    return message((1, name), (2, [message((1, message((1, dtype), (2, axes))))] if dtype else []))


def graph(nodes, inputs="x", outputs="y", stored=(), **weights):
    """Nodes may be text, and ports a text of names."""
    nodes = [node(each) if isinstance(each, str) else each for each in nodes]
    inputs, outputs = (list(map(port, side.split())) if isinstance(side, str) else side for side in (inputs, outputs))
    initializers = [*stored, *(tensor(*each) for each in weights.items())]
    return message((1, nodes), (2, "graph"), (5, initializers), (11, inputs), (12, outputs))


def opsets(version):
    return [message((1, domain), (2, each)) for domain, each in (("", version), ("own", 1), ("com.microsoft", 1))]


def function(name, inputs, outputs, nodes, **defaults):
    listed = [attribute(*each) for each in defaults.items()]
    return message(
        (1, name), (4, inputs.split()), (5, outputs.split()), (7, nodes), (9, opsets(17)), (10, "own"), (11, listed)
    )


def model(main, opset=17, functions=()):
    return message((1, 8), (7, main), (8, opsets(opset)), (25, list(functions)))


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def block():
    """A transformer's layer as exporters spell it out, from x of [batch, tokens, 32] and a mask to add."""
    nodes = [
        node("mean = ReduceMean x", axes=[-1]), "d = Sub x mean", "square = Pow d two",
        node("variance = ReduceMean square", axes=[-1]), "padded = Add variance epsilon", "deviation = Sqrt padded",
        "unit = Div d deviation", "scaled = Mul unit gain", "n = Add scaled shift",
        "product = MatMul n w", "q = Add b product", node("k = Transpose n", perm=[0, 2, 1]),
        "shape = Shape q", "width = Gather shape last", node("real = Cast width", to=FLOAT), "root = Sqrt real",
        "scores = MatMul q k", "tempered = Div scores root", "masked = Add tempered mask", "p = Softmax masked",
        "a = MatMul p x", "z = Div a root2", "erf = Erf z", "gate = Add erf one", "gated = Mul a gate",
        "y = Mul gated half",
    ]  # fmt: skip
    numbers = {"two": 2.0, "epsilon": 1e-5, "last": -1, "root2": 2**0.5, "one": 1.0, "half": 0.5}
    weights = {"gain": noise(32), "shift": noise(32)[::-1], "w": noise(32, 32) / 8, "b": noise(32) / 2}
    inputs = [port("x", FLOAT, ["batch", "tokens", 32]), port("mask", FLOAT)]
    return model(graph(nodes, inputs, **numbers, **weights)), weights


def counting_loop():
    """Doubles x until its sum passes 100, at most n times, and stacks the sums."""
    nodes = ["twice = Mul state w", node("sum = ReduceSum twice", keepdims=0), "more = Less sum limit"]
    body = graph(nodes, "i go state", [port("more"), port("twice"), port("sum", FLOAT, [])], limit=100.0)
    return model(graph([node("y sums = Loop n true x", body=body)], "x n", "y sums", w=np.float32([2]), true=True))


def branches():
    """Negates a matrix and squares a vector, in a function, and then takes the root if the sum is positive."""
    by_rank = node(
        "b = If is_matrix", then_branch=graph(["t = Neg a"], "", "t"), else_branch=graph(["e = Mul a a"], "", "e")
    )
    rank = ["shape = Shape a", "rank = Size shape", node("wanted = Constant", value_int=Reference("rank"))]
    nodes = [
        node(each) if isinstance(each, str) else each for each in [*rank, "is_matrix = Equal rank wanted", by_rank]
    ]
    by_sum = node("y = If is_positive", then_branch=graph(["t = Sqrt h"], "", "t"), else_branch=graph([], "", "h"))
    main = [
        node("h = Choose x", "own"),
        node("sum = ReduceSum h", keepdims=0),
        "is_positive = Greater sum zero",
        by_sum,
    ]
    return model(graph(main, zero=0.0), functions=[function("Choose", "a", "b", nodes, rank=2)])


def scan():
    body = graph(["next = Add sum item", "kept = Identity next"], "sum item", "next kept")
    settings = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
    return model(graph([node("y all = Scan start x", body=body, num_scan_inputs=1, **settings)], "start x", "y all"))


def sequences():
    nodes = ["rows = SplitToSequence x", "first = SequenceAt rows zero", "rest = SequenceErase rows zero"]
    return model(
        graph([*nodes, "turned = SequenceInsert rest first", node("y = ConcatFromSequence turned", axis=0)], zero=0)
    )


def write_encoder(folder, inputs=("input_ids", "attention_mask", "token_type_ids")):
    """A folder as it is exported for the web. A token's state is its row of a table, which this returns."""
    table, shape = noise(len(WORD_PIECES), 8), ["batch_size", "sequence_length"]
    ports = [port(name, INT64, shape) for name in inputs], [port("last_hidden_state", FLOAT, [*shape, 8])]
    (folder / "onnx").mkdir(parents=True)
    (folder / "onnx/model.onnx").write_bytes(
        model(graph(["last_hidden_state = Gather table input_ids"], *ports, table=table))
    )
    (folder / "tokenizer.json").write_text(json.dumps(word_piece()))
    (folder / "config.json").write_text('{"model_type": "mpnet", "max_position_embeddings": 20, "pad_token_id": 1}')
    return table


def samples():
    return [block()[0], counting_loop(), branches(), scan(), sequences()]


if __name__ == "__main__":
    for i, sample in enumerate(samples()):
        Path(sys.argv[1], f"{i}.onnx").write_bytes(sample)
