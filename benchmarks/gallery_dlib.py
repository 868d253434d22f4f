"""The peer in gallery.py and casework.py: dlib's detect, align and embed.

It runs in an environment that has dlib and face_recognition_models, reads a JSON list of image
files from standard input, and prints its CPU seconds at its quickest settings, and the number of
faces found. With the argument `embed` it looks harder for faces, and prints their vectors.
"""

import json
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import dlib

weights = Path(find_spec("face_recognition_models").origin).parent / "models"
detect = dlib.get_frontal_face_detector()
align = dlib.shape_predictor(str(weights / "shape_predictor_5_face_landmarks.dat"))
network = dlib.face_recognition_model_v1(str(weights / "dlib_face_recognition_resnet_model_v1.dat"))


def embed(path, harder=False):
    image = dlib.load_rgb_image(path)
    boxes = detect(image, 0)  # no upsampling
    if harder and not boxes:
        boxes = list(detect.run(image, 1, -1.0)[0])[:1]
    if not boxes:
        return None
    return network.compute_face_descriptor(image, align(image, max(boxes, key=dlib.rectangle.area)))


paths = json.load(sys.stdin)
if sys.argv[1:] == ["embed"]:
    print(json.dumps([list(embed(path, harder=True) or [0] * 128) for path in paths]))
else:
    embed(paths[0])
    start = time.process_time()
    found = sum(embed(path) is not None for path in paths)
    print(json.dumps({"seconds": time.process_time() - start, "found": found}))
