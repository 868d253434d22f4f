"""Running ONNX networks with ONNX Runtime, which is imported here and nowhere else."""

import functools
import os
from typing import Any

# The fields of onnx.proto that lead to the shapes which a graph declares, with their numbers. The
# `onnx` package has them all, but takes half a second to import.
_FIELDS = {
    "Model": [("graph", 7, "Graph")],
    "Graph": [("input", 11, "Value"), ("output", 12, "Value"), ("value_info", 13, "Value")],
    "Value": [("type", 2, "Type")],
    "Type": [("tensor_type", 1, "Tensor")],
    "Tensor": [("shape", 2, "Shape")],
    "Shape": [],
}


def open_session(network: bytes) -> Any:
    """Return an InferenceSession that computes on the calling thread. Threads may share it.

    It keeps the working memory of the largest input that it has seen.
    """
    # Unless this is set before the import, the library reports its use to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


def without_shapes(network: bytes) -> bytes:
    """Return a convolutional network that takes batches and images of any size."""
    model = _model_type().FromString(network)
    for value in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        value.type.tensor_type.ClearField("shape")
    return model.SerializeToString()


@functools.cache
def _model_type() -> Any:
    """Return a message class that knows `_FIELDS`, and carries all other fields along unread."""
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="shapes.proto")
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name)
        label = "LABEL_REPEATED" if name == "Graph" else "LABEL_OPTIONAL"
        for field, number, kind in fields:
            message.field.add(
                name=field, number=number, label=label, type="TYPE_MESSAGE", type_name=f".{kind}"
            )
    return message_factory.GetMessages([file])["Model"]
