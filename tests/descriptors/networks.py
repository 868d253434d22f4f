"""Tiny ONNX networks with random weights."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_network(path, side=112, scales_itself=False, ending="Flatten"):
    """Three convolutions, then a vector of eight numbers."""
    rng, nodes, weights, name = np.random.default_rng(0), [], {}, "image"
    if scales_itself:
        weights |= {"mean": np.full(1, 127.5), "scale": np.full(1, 1 / 127.5)}
        nodes += [helper.make_node("Sub", [name, "mean"], ["centred"])]
        nodes += [helper.make_node("Mul", ["centred", "scale"], [name := "scaled"])]
    for i, (before, after) in enumerate([(3, 6), (6, 8), (8, 8)]):
        weights[f"w{i}"] = rng.normal(0, 0.3, (after, before, 3, 3))
        nodes += [
            helper.make_node("Conv", [name, f"w{i}"], [f"c{i}"], strides=[2, 2], pads=[1] * 4)
        ]
        nodes += [helper.make_node("Relu", [f"c{i}"], [name := f"r{i}"])]
    if ending == "Flatten":
        nodes += [helper.make_node("GlobalAveragePool", [name], [name := "pooled"])]
    nodes += [helper.make_node(ending, [name], ["embedding"])]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_empty_tensor_value_info("embedding")],
        [numpy_helper.from_array(value.astype(np.float32), key) for key, value in weights.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return path
