"""From what `--network` names to a descriptor: a TOML description, an ONNX file, or SFace."""

import os
import tomllib
from typing import Any

from citp_dask.config import DescriptorSettings, NetworkFile, NetworkInput, Pattern, validated
from citp_dask.descriptors.network import GRID, Network
from citp_dask.descriptors.network_graph import scales_itself, with_maps
from citp_dask.errors import InputError
from citp_dask.faces.downloads import HubFile, fetch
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
FEATURE_AXES = 128


def read_network(source: Location) -> Network:
    """The descriptor, which is yet to be fitted."""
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
    elif scales_itself(model.graph):
        scaling = NetworkInput(**ARCFACE)
    else:
        scaling = NetworkInput(**ARCFACE, mean=(127.5, 127.5, 127.5), scale=1 / 127.5)
    try:
        onnx = with_maps(model, scaling)
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise InputError(
            f"{path} is not a face network that turns one image of 3 x {scaling.shape[0]} x "
            f"{scaling.shape[1]} numbers into one vector. A network with another crop needs a TOML "
            f"description. ({' '.join(str(error).split())[:300]})"
        ) from None
    settings = DescriptorSettings(code_axes=FEATURE_AXES, mirror=True, head=True)
    return Network(Pattern(grid=GRID), settings, onnx=onnx, input=scaling)


def _parsed(path: str) -> Any:
    import onnx  # It is slow to import, and only training needs it.
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(read_file(path))
    except DecodeError:
        model = None
    if model is None or not model.graph.node:
        raise InputError(f"{path} is not an ONNX network. Give one, a TOML description, or sface.")
    try:  # PyTorch puts the weights in a second file, and the model must hold those too.
        onnx.load_external_data_for_model(model, parent(path))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"{path} keeps its weights in another file, which must be on a disk beside it. "
            f"({error})"
        ) from None
    return model
