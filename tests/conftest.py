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


@pytest.fixture(scope="session")
def comma_locale(tmp_path_factory):
    """The environment of a process whose locale writes numbers with a decimal comma."""
    from programs import execute  # After its asserts were registered for rewriting.

    if not shutil.which("localedef"):
        pytest.skip("there is no localedef to make a locale")
    folder = tmp_path_factory.mktemp("locale")
    # Only LC_NUMERIC is defined: localedef warns of the other categories, and fills them in.
    (folder / "source").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    execute("localedef", "-c", "-i", folder / "source", folder / "comma", check=False)
    comma = {"PATH": os.environ["PATH"], "LOCPATH": str(folder), "LC_NUMERIC": "comma"}
    if execute("locale", "decimal_point", env=comma).stdout != ",\n":
        pytest.skip("localedef could not make a locale")
    return comma


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """The folder of the models that TensorFlow and Keras write."""
    from programs import ROOT, execute

    folder = tmp_path_factory.mktemp("written")
    writer = ROOT / "tests/model_optimizer/tensorflow/write_models.py"
    execute(ROOT / ".envs/tensorflow/bin/python", writer, folder, timeout=900)
    return folder
