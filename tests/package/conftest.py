import tarfile

import pytest
from packages import PYTHON, packaged
from programs import execute


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """The archive, unpacked."""
    folder = tmp_path_factory.mktemp("unpacked") / "a folder"
    with tarfile.open(packaged("*.tar.gz")) as file:
        file.extractall(folder, filter="data")
    return next(folder.iterdir())


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with the wheel installed."""
    folder = tmp_path_factory.mktemp("site")
    execute(PYTHON, "-m", "pip", "install", "--no-index", "--no-deps", "--target", folder, packaged("*-abi3-*.whl"))
    return folder
