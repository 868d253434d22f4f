"""Reading and editing a face network's ONNX graph."""

from collections import Counter
from typing import Any

import numpy as np

from citp_dask.config import NetworkInput
from citp_dask.descriptors.network import forward
from citp_dask.faces.runtime import open_session

DEPTHS = (0.55, 0.63, 0.78, 0.9)  # the shares of its convolutions after which maps are taken


def scales_itself(graph: Any) -> bool:
    """Whether it starts with arithmetic on the pixels, as SFace does, and so takes 0 to 255."""
    from onnx import TensorProto

    passed = ("Constant", "Identity", "Cast", "Transpose")
    steps = [node.op_type for node in graph.node if node.op_type not in passed]
    takes_bytes = any(
        each.type.tensor_type.elem_type == TensorProto.UINT8 for each in _inputs(graph)
    )
    return takes_bytes or not {"Sub", "Add", "Mul", "Div"}.isdisjoint(steps[:1])


def with_maps(model: Any, scaling: NetworkInput) -> bytes:
    """The network with some of its feature maps as further outputs."""
    from onnx.helper import make_empty_tensor_value_info

    graph, noise = model.graph, np.random.default_rng(0).uniform(0, 255, (2, *scaling.shape))
    if len(_inputs(graph)) != 1 or len(graph.output) != 1:
        raise ValueError(f"It has {len(_inputs(graph))} inputs and {len(graph.output)} outputs.")
    _take_one_image(graph)
    _join_bounds(model)
    embedding = make_empty_tensor_value_info(graph.output[0].name)

    def giving(names: list[str]) -> bytes:
        del graph.output[:]
        graph.output.extend([*map(make_empty_tensor_value_info, names), embedding])
        return model.SerializeToString()

    trunk = {name: depth for name, depth in _trunk(graph).items() if name != embedding.name}
    session = open_session(giving(list(trunk)))
    (*maps, one), (*_, other) = (forward(session, scaling, n.astype(np.float32)) for n in noise)
    if one.size < 2 or one.size != max(one.shape) or not np.isfinite([one, other]).all():
        raise ValueError(f"Its output has the shape {one.shape}, or is not finite.")
    if np.array_equal(one, other):
        raise ValueError("Its output does not depend on the image.")
    # Of the tensors between two convolutions, the last has passed the activation.
    aspect = scaling.shape[0] / scaling.shape[1]
    by_depth = {
        depth: name
        for (name, depth), each in zip(trunk.items(), maps, strict=True)
        if depth and each.ndim == 4 and each.shape[2] > 2
        if abs(each.shape[2] - aspect * each.shape[3]) <= 2
    }
    nearest = {min(by_depth, key=lambda d: abs(d - wanted)) for wanted in DEPTHS if by_depth}
    return giving([by_depth[depth] for depth in sorted(nearest)])


def _inputs(graph: Any) -> list[Any]:
    """Older files list their weights as inputs too."""
    weights = {each.name for each in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def _take_one_image(graph: Any) -> None:
    """Make the input float32 (1, 3, height, width), whatever its type, batch and order of axes."""
    from onnx import TensorProto
    from onnx.helper import make_node

    [image] = _inputs(graph)
    tensor = image.type.tensor_type
    sizes = [axis.dim_value for axis in tensor.shape.dim]

    def first(step: str, **attributes: Any) -> None:
        result, image.name = image.name, f"{image.name}/before {step}"
        graph.node.insert(0, make_node(step, [image.name], [result], **attributes))

    if tensor.elem_type != TensorProto.FLOAT:
        first("Cast", to=tensor.elem_type)
        tensor.elem_type = TensorProto.FLOAT
    if sizes[3:] == [3]:
        first("Transpose", perm=[0, 2, 3, 1])
        tensor.shape.dim.insert(1, tensor.shape.dim.pop())
    if sizes and sizes[0] > 1:
        tensor.shape.dim[0].dim_value = 1
        del graph.value_info[:]


def _trunk(graph: Any) -> dict[str, float]:
    """The tensors that no branch bypasses, each with the share of convolutions before it."""
    last_use = {name: step for step, node in enumerate(graph.node) for name in node.input}
    total = max(sum(node.op_type == "Conv" for node in graph.node), 1)
    live = {each.name for each in _inputs(graph)}
    trunk, convolutions = {}, 0
    for step, node in enumerate(graph.node):
        if live.isdisjoint(node.input):
            continue  # It computes a constant.
        convolutions += node.op_type == "Conv"
        live = {name for name in live.union(node.output) if last_use.get(name, -1) > step}
        if len(live) == 1:
            trunk[min(live)] = convolutions / total
    return trunk


def _join_bounds(model: Any) -> None:
    """Write each Relu, Min and Max in a row as one Clip.

    Keras exports ReLU6 in those three steps. The runtime fuses only a Clip into a convolution, and
    is then twice as fast.
    """
    from onnx.helper import make_node
    from onnx.numpy_helper import from_array, to_array

    if any(not each.domain and each.version < 11 for each in model.opset_import):
        return  # Clip took its bounds in another way.
    graph = model.graph
    scalars = {
        each.name: to_array(each).reshape(())
        for each in graph.initializer
        if np.prod(each.dims) == 1
    }
    uses = Counter(name for node in graph.node for name in node.input)
    runs = list(enumerate(zip(graph.node, graph.node[1:], graph.node[2:], strict=False)))
    for i, (relu, upper, lower) in reversed(runs):
        if (
            [relu.op_type, upper.op_type, lower.op_type] == ["Relu", "Min", "Max"]
            and [upper.input[0], lower.input[0]] == [*relu.output, *upper.output]
            and uses[upper.input[0]] == uses[lower.input[0]] == 1
            and len(upper.input) == len(lower.input) == 2
            and scalars.get(upper.input[1], -1) > scalars.get(lower.input[1], -1) >= 0
        ):
            bounds = [
                from_array(scalars[node.input[1]], f"{node.output[0]}/bound")
                for node in (lower, upper)
            ]
            graph.initializer.extend(bounds)
            relu.CopyFrom(
                make_node("Clip", [relu.input[0], *(b.name for b in bounds)], lower.output)
            )
            del graph.node[i + 1 : i + 3]
