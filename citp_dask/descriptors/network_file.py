"""From what `--network` names to a descriptor: a TOML description, an ONNX file, or SFace."""

import os
import tomllib
from typing import Any

import numpy as np

from citp_dask.config import DescriptorSettings, NetworkFile, NetworkInput, Pattern, validated
from citp_dask.descriptors.network import GRID, Network, forward
from citp_dask.errors import InputError
from citp_dask.faces.downloads import HubFile, fetch
from citp_dask.faces.runtime import open_session
from citp_dask.inputs.files import read_file, read_text
from citp_dask.storage.paths import join, parent, resolve
from citp_dask.storage.stores import Location

SFACE = HubFile(
    "the SFace network",
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    "Download that file where there is a network, and give its path as the network.",
)
# The crop that ArcFace brought in. OpenCV's FaceRecognizerSF has the same points.
ARCFACE: dict[str, Any] = {
    "shape": (112, 112),
    "eyes": ((38.2946, 51.6963), (73.5318, 51.5014)),
    "mouth": (56.1396, 92.2848),
}
DEPTHS = (0.55, 0.7, 0.85, 0.93)  # the shares of its convolutions after which maps are taken
FEATURE_AXES = 96


def read_network(source: Location) -> tuple[Network, int]:
    """The unfitted descriptor, and its number of channels."""
    name, described = os.fspath(source), None
    if name.lower() == "sface":
        path = str(fetch(SFACE))
    elif name.lower().endswith(".toml"):
        try:
            described = validated(NetworkFile, tomllib.loads(read_text(resolve(name))))
        except (tomllib.TOMLDecodeError, InputError) as error:
            raise InputError(f"{name} does not describe a network. {error}") from None
        path = join(parent(resolve(name)), described.file)
    else:
        path = resolve(name)
    model = _parsed(path)
    if described:
        scaling = NetworkInput(**described.model_dump(exclude={"file", "channels"}))
    elif _scales_itself(model.graph):
        scaling = NetworkInput(**ARCFACE)
    else:
        scaling = NetworkInput(**ARCFACE, mean=(127.5, 127.5, 127.5), scale=1 / 127.5)
    try:
        onnx, channels = _with_maps(model, scaling)
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise InputError(
            f"{path} is not a face network that turns one image of 3 x {scaling.shape[0]} x "
            f"{scaling.shape[1]} numbers into one vector. A network with another crop needs a TOML "
            f"description. ({' '.join(str(error).split())[:300]})"
        ) from None
    settings = DescriptorSettings(code_axes=FEATURE_AXES, mirror=True, head=True)
    return Network(Pattern(grid=GRID), settings, onnx=onnx, input=scaling), channels


def _parsed(path: str) -> Any:
    import onnx  # It is slow to import, and only training needs it.
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(read_file(path))
    except DecodeError:
        model = None
    if model is None or not model.graph.node:
        raise InputError(f"{path} is not an ONNX network. Give one, a TOML description, or sface.")
    return model


def _scales_itself(graph: Any) -> bool:
    """Whether it starts with arithmetic on the pixels, as SFace does, and so takes 0 to 255."""
    steps = [node.op_type for node in graph.node if node.op_type not in ("Constant", "Identity")]
    return not {"Sub", "Add", "Mul", "Div"}.isdisjoint(steps[:1])


def _with_maps(model: Any, scaling: NetworkInput) -> tuple[bytes, int]:
    """The network with some of its feature maps as further outputs, and the number of outputs."""
    from onnx.helper import make_empty_tensor_value_info

    graph, noise = model.graph, np.random.default_rng(0).uniform(0, 255, (2, *scaling.shape))
    if len(graph.output) != 1:
        raise ValueError(f"It has {len(graph.output)} outputs.")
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
    return giving([by_depth[depth] for depth in sorted(nearest)]), len(nearest) + 1


def _trunk(graph: Any) -> dict[str, float]:
    """The tensors that no branch bypasses, each with the share of convolutions before it."""
    last_use = {name: step for step, node in enumerate(graph.node) for name in node.input}
    total = max(sum(node.op_type == "Conv" for node in graph.node), 1)
    live = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    trunk, convolutions = {}, 0
    for step, node in enumerate(graph.node):
        if live.isdisjoint(node.input):
            continue  # It computes a constant.
        convolutions += node.op_type == "Conv"
        live = {name for name in live.union(node.output) if last_use.get(name, -1) > step}
        if len(live) == 1:
            trunk[min(live)] = convolutions / total
    return trunk
