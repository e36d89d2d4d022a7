"""Writes the test models, all in one process since TensorFlow is slow to import.

usage: .envs/tensorflow/bin/python write_models.py FOLDER [CASE...]

A case is a function `case_NAME` of the *_cases.py files, or one of Keras's applications, such as ResNet50.
"""

import os
import sys
from pathlib import Path

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "KERAS_BACKEND": "tensorflow"}
os.environ["KERAS_HOME"] = sys.argv[1]

import graph_cases
import keras
import keras_cases
import saving
import tf_keras
import tflite_cases

CASES = {
    name.removeprefix("case_"): case
    for module in (graph_cases, keras_cases, tflite_cases)
    for name, case in vars(module).items()
    if name.startswith("case_")
}

for name in sys.argv[2:] or CASES:
    folder = Path(sys.argv[1], name)
    saving.RANDOM.bit_generator.state = saving.np.random.default_rng(0).bit_generator.state
    keras.utils.set_random_seed(0)
    tf_keras.utils.set_random_seed(0)
    if name in CASES:
        CASES[name](folder)
    else:
        keras_cases.save_application(folder, name, "keras frozen tflite")
