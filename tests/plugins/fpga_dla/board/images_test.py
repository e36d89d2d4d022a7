"""`tercet overlay`."""

import json

from programs import ROOT, error_of, execute, tercet
from small_models import TINY_IMAGE


def test_exported_rtl_is_configured_and_complete(tmp_path):
    tercet("overlay", "export-rtl", TINY_IMAGE, cwd=tmp_path)
    folder = tmp_path / "tiny_rtl"
    lanes = json.loads((TINY_IMAGE / "architecture.json").read_text())["c_vec"]
    assert f"C_VEC = {lanes};" in (folder / "dla_config.svh").read_text()
    assert set((folder / "sources.f").read_text().split()) == {path.name for path in folder.glob("*.sv")}
    verilator = ROOT / ".envs/rtl/bin/verilator"
    execute(verilator, "--lint-only", "-f", "sources.f", "--top-module", "dla_top", cwd=folder)
    failed = tercet("overlay", "export-rtl", "large_fp16", "-o", folder / "sources.f", check=False)
    assert "cannot make the folder" in error_of(failed)
