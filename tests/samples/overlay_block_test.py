"""The example of docs/overlay_blocks.md."""

import re

from programs import ROOT, execute

PATCH = ROOT / "samples/overlay_block/sign.patch"


def test_the_patch_fits_the_sources():
    is_applied = (ROOT / "plugins/fpga_dla/rtl/dla_sign.sv").exists()
    execute("git", "apply", "--check", *(["--reverse"] if is_applied else []), PATCH, cwd=ROOT)


def test_the_page_shows_the_patchs_code():
    page = (ROOT / "docs/overlay_blocks.md").read_text()
    shown = "\n".join(re.findall(r"```(?:cpp|systemverilog)\n(.*?)```", page, re.DOTALL))
    added = "\n".join(line for line in PATCH.read_text().splitlines() if line.startswith("+"))
    pieces = [piece.strip() for line in shown.splitlines() for piece in line.split("//")[0].split("...")]
    assert len(pieces) > 20
    assert [piece for piece in pieces if piece not in added] == []
