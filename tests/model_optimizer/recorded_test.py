"""Models that Caffe, Darknet, MXNet and Kaldi themselves saved and ran. The scripts in recorded/ make the archives."""

import zipfile
from pathlib import Path

import pytest
from cases import Case

ARCHIVES = sorted(Path(__file__).with_name("recorded").glob("*.zip"))
CASES = [
    f"{archive.stem}/{Path(name).parent}"
    for archive in ARCHIVES
    for name in zipfile.ZipFile(archive).namelist()
    if name.endswith("case.json")
]


@pytest.fixture(scope="module", params=CASES)
def case(request, recorded, tmp_path_factory):
    return Case(recorded / request.param, tmp_path_factory.mktemp("ir"))


def test_directly(case):
    case.check(case.run_source())


def test_through_ir(case):
    case.check(case.run(case.ir))
