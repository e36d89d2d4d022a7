import os
import sys

import pytest

# The engines that give expected values must not report their use. OpenVINO does so from its converter, which
# `import openvino` loads unless it cannot be imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None
sys.modules["openvino_telemetry"] = None

pytest.register_assert_rewrite("programs")
