import os
import shutil
import sys
from pathlib import Path

import pytest

# The engines that give expected values must not report their use. OpenVINO does so from its converter, which
# `import openvino` loads unless it cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None
sys.modules["openvino_telemetry"] = None

pytest.register_assert_rewrite("programs", "cases")


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A folder with the cases of model_optimizer/recorded/, as FORMAT/CASE."""
    folder = tmp_path_factory.mktemp("recorded")
    for archive in Path(__file__).parent.glob("model_optimizer/recorded/*.zip"):
        shutil.unpack_archive(archive, folder / archive.stem)
    return folder
