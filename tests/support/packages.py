"""What `./run package` has made."""

import pytest
from programs import ROOT

PYTHON = ROOT / ".envs/python/bin/python"
TOOLS = ROOT / ".envs/build/bin"


def packaged(pattern):
    found = sorted((ROOT / "dist").glob(pattern))
    if not found:
        pytest.skip(f"there is no dist/{pattern}; ./run package makes it")
    return found[-1]
