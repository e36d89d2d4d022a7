"""The smallest input of each fault that a reader had. Its part "cause" is in the error; with none, it converts."""

from pathlib import Path

import pytest
from bundles import split
from programs import error_of, tercet

FOUND = Path(__file__).with_name("found")


@pytest.mark.parametrize("name", sorted(str(path.relative_to(FOUND)) for path in FOUND.glob("*/*")))
def test_is_no_fault_now(name, tmp_path):
    files = split((FOUND / name).read_bytes())
    cause = files.pop("cause", b"").decode().strip()
    options = files.pop("options", b"").decode().replace(" [", "[").split()
    for part, content in files.items():
        (tmp_path / part).parent.mkdir(exist_ok=True)
        (tmp_path / part).write_bytes(content)
    model = tmp_path / next(iter(files))
    result = tercet("convert", model, *options, "-o", tmp_path / "out.xml", check=not cause, errors="replace")
    assert cause in error_of(result) if cause else (tmp_path / "out.xml").is_file()
