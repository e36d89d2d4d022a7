from pathlib import Path

import pytest
from programs import ROOT, execute


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """The folder of the models that TensorFlow and Keras write."""
    folder = tmp_path_factory.mktemp("written")
    execute(ROOT / ".envs/tensorflow/bin/python", Path(__file__).with_name("write_models.py"), folder, timeout=900)
    return folder
