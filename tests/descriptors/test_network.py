import cv2
import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import citp_dask as citp
from citp_dask.cli.main import main
from citp_dask.descriptors import network_file
from citp_dask.descriptors.network import forward
from citp_dask.descriptors.network_file import read_network
from citp_dask.faces.runtime import open_session
from citp_dask.features.patterns import Chip
from citp_dask.training.settings import make_settings
from tests.descriptors.networks import write_network

DESCRIPTION = 'file = "net.onnx"\nshape = 64\neyes = [[22, 28], [42, 28]]\nscale = 0.01\n'


def test_a_model_holds_its_network_and_is_the_same_on_workers(demo_data, tmp_path, client):
    write_network(tmp_path / "net.onnx", 64)
    (tmp_path / "net.toml").write_text(DESCRIPTION)
    pairs = citp.read_pairs(demo_data.train)[:30]
    local = citp.train(pairs, "fast", network=tmp_path / "net.toml")
    remote = citp.train(pairs, "fast", network=tmp_path / "net.toml", client=client)
    assert local.identity == remote.identity
    local.save(tmp_path / "model.zip")
    (tmp_path / "net.onnx").unlink()

    loaded, test = citp.Model.load(tmp_path / "model.zip"), citp.read_pairs(demo_data.test)[0]
    assert loaded.info()["descriptors"] == ["cite", "network"]
    assert loaded.verify(test.photo, test.sketch) == local.verify(test.photo, test.sketch)
    assert citp.evaluate(loaded, demo_data.test, client=client).rank_k.sel(k=10) > 0.7
    [sketch] = loaded.encode([test.sketch], "sketch")
    assert 0.5 < loaded.support(loaded.face(test.photo), sketch.template)[1] < 1


def test_a_plain_file_gets_the_crop_and_scaling_of_opencvs_recognizer(model, demo_data, tmp_path):
    file = write_network(tmp_path / "net.onnx", scales_itself=True)
    network = read_network(file)
    ref = citp.read_pairs(demo_data.test)[0].photo
    image = np.array(Image.open(ref.path).convert("L"))
    crop = network.crop(Chip.of(model.face(ref))).pixels

    # OpenCV takes five points. Its own are put on the image by the eyes and mouth.
    five = [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ]
    five = np.array(five) @ [1, 1j]
    three = np.array([*five[:2], five[3:].mean()])
    placed = np.polyval(np.polyfit(three, np.array(ref.landmarks) @ [1, 1j], 1), five)
    box = np.array([[0, 0, 1, 1, *np.column_stack([placed.real, placed.imag]).flat]], np.float32)
    recognizer = cv2.FaceRecognizerSF.create(str(file), "")
    theirs = recognizer.alignCrop(np.dstack([image] * 3), box)
    assert np.abs(cv2.GaussianBlur(crop - theirs[..., 0], (0, 0), 1)).mean() < 1.5
    ours = forward(open_session(network.onnx), network.input, theirs[..., 0].astype(np.float32))
    np.testing.assert_allclose(ours[-1], recognizer.feature(theirs), rtol=1e-3, atol=1e-5)


def test_a_network_that_does_not_scale_its_input_gets_arcfaces_scaling(tmp_path):
    pixels = np.random.default_rng(0).uniform(0, 255, (112, 112)).astype(np.float32)
    networks = [read_network(write_network(tmp_path / f"{i}.onnx", 112, i)) for i in (0, 1)]
    one, other = (forward(open_session(n.onnx), n.input, pixels)[-1] for n in networks)
    np.testing.assert_allclose(one, other, rtol=1e-4)


def outputs(path):
    network = read_network(path)
    pixels = np.random.default_rng(0).integers(0, 256, (112, 112)).astype(np.float32)
    return forward(open_session(network.onnx), network.input, pixels)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        (TensorProto.FLOAT, ["batch", 112, 112, 3]),
        (TensorProto.FLOAT, ["batch", 3, "height", "width"]),
        (TensorProto.FLOAT, [8, 3, 112, 112]),
        (TensorProto.FLOAT16, [1, 3, 112, 112]),
        (TensorProto.UINT8, [1, 112, 112, 3]),
    ],
)
def test_an_input_of_any_type_batch_and_order_of_axes_serves(tmp_path, kind, shape):
    model = onnx.load(plain := write_network(tmp_path / "plain.onnx", scales_itself=True))
    order = [0, 3, 1, 2] if shape[3] == 3 else [0, 1, 2, 3]
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("given", kind, shape))
    model.graph.node.insert(0, helper.make_node("Transpose", ["cast"], ["image"], perm=order))
    model.graph.node.insert(0, helper.make_node("Cast", ["given"], ["cast"], to=TensorProto.FLOAT))
    onnx.save(model, tmp_path / "other.onnx")
    for ours, expected in zip(outputs(tmp_path / "other.onnx"), outputs(plain), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_weights_in_a_second_file_are_taken_in(tmp_path):
    expected = outputs(path := write_network(tmp_path / "net.onnx"))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="net.data")
    np.testing.assert_array_equal(outputs(path)[-1], expected[-1])
    (tmp_path / "net.data").unlink()
    with pytest.raises(citp.InputError, match="weights in another file"):
        read_network(path)


@pytest.mark.parametrize(
    ("lower", "opset", "shared", "clips"),
    [
        (0, 13, False, 3),
        (0.2, 13, False, 3),
        (-1, 13, False, 0),
        (0, 10, False, 0),
        (0, 13, True, 0),
    ],
)
def test_joining_an_activations_bounds_changes_no_output(tmp_path, lower, opset, shared, clips):
    model = onnx.load(write_network(tmp_path / "net.onnx"))
    graph, model.opset_import[0].version = model.graph, opset
    for name, bound in {"upper": 0.6, "lower": lower}.items():
        graph.initializer.append(numpy_helper.from_array(np.float32([bound]), name))
    for i in reversed([i for i, node in enumerate(graph.node) if node.op_type == "Relu"]):
        last, graph.node[i].output[0] = graph.node[i].output[0], f"relu{i}"
        graph.node.insert(i + 1, helper.make_node("Min", [f"relu{i}", "upper"], [f"min{i}"]))
        graph.node.insert(i + 2, helper.make_node("Max", [f"min{i}", "lower"], [f"max{i}"]))
        graph.node.insert(
            i + 3, helper.make_node("Sum", [f"max{i}", *[f"relu{i}"] * shared], [last])
        )
    onnx.save(model, tmp_path / "net.onnx")
    network = read_network(tmp_path / "net.onnx")
    assert [n.op_type for n in onnx.load_from_string(network.onnx).graph.node].count(
        "Clip"
    ) == clips
    pixels = np.random.default_rng(0).uniform(0, 255, (112, 112)).astype(np.float32)
    joined, plain = (
        forward(open_session(each), network.input, pixels)[-1]
        for each in (network.onnx, model.SerializeToString())
    )
    np.testing.assert_allclose(joined, plain, rtol=1e-5)


def test_sface_is_fetched_by_its_checksum(tmp_path, monkeypatch):
    asked, file = [], write_network(tmp_path / "net.onnx", scales_itself=True)
    monkeypatch.setattr(network_file, "fetch", lambda wanted: asked.append(wanted) or file)
    assert read_network("SFace").onnx == read_network(file).onnx
    assert asked == [network_file.SFACE]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.onnx", None, "missing.onnx"),
        ("empty.onnx", "", "is not an ONNX network"),
        ("text.onnx", "a face network", "is not an ONNX network"),
        ("wide.onnx", {"side": 64}, "needs a TOML description"),
        ("maps.onnx", {"ending": "Identity"}, "into one vector"),
        ("short.toml", 'file = "net.onnx"', "shape"),
        ("typed.toml", DESCRIPTION.replace("scale", "scales"), "scales"),
        ("swapped.toml", DESCRIPTION.replace("[22,", "[62,"), "left comes first"),
        ("unit.toml", DESCRIPTION + "mean = 0.5", "0.5 is written 127.5"),
        ("divisor.toml", DESCRIPTION.replace("0.01", "128"), "scale is a factor"),
        ("lost.toml", DESCRIPTION, "net.onnx"),
    ],
)
def test_a_file_that_is_no_face_network_is_refused(demo_data, tmp_path, name, content, message):
    if isinstance(content, dict):
        write_network(tmp_path / name, **content)
    elif content is not None:
        (tmp_path / name).write_text(content)
    arguments = ["train", demo_data.train, "-o", tmp_path / "m.zarr", "--network", tmp_path / name]
    done = CliRunner().invoke(main, list(map(str, arguments)))
    assert done.exit_code == 2
    assert message in " ".join(done.stderr.split())


def test_the_networks_group_can_be_changed_but_not_replaced(tmp_path):
    file = write_network(tmp_path / "net.onnx")
    [group] = make_settings(
        config={"groups": {"network": {"weight": 3}}}, network=file
    ).groups.values()
    assert (group.weight, group.lda, group.descriptors[0].name) == (3, False, "network")
    for table, network in ({"descriptors": ["lbp"]}, file), ({"weight": 3}, None):
        with pytest.raises(citp.InputError, match="takes no descriptors, and needs --network"):
            make_settings(config={"groups": {"network": table}}, network=network)
