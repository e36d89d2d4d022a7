"""The example of docs/overlay_blocks.md."""

import json
import re
import shlex
import shutil

from programs import BUILD, ROOT, execute

PATCH = ROOT / "samples/overlay_block/sign.patch"


def test_the_patch_fits_the_sources_and_its_cpp_compiles(tmp_path):
    names = re.findall(r"^--- a/(.*)", PATCH.read_text(), re.MULTILINE)
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    is_applied = (ROOT / "plugins/fpga_dla/rtl/dla_sign.sv").exists()
    if not is_applied:
        execute("git", "apply", PATCH, cwd=tmp_path)

    entries = {entry["file"]: entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    sources = [name for name in names if name.endswith(".cpp")]
    assert sources
    for name in sources:
        compiler, *flags = shlex.split(entries[str(ROOT / name)]["command"])
        execute(compiler, "-I", tmp_path, *flags[: flags.index("-o")], "-fsyntax-only", tmp_path / name, cwd=BUILD)


def test_the_page_shows_the_patchs_code():
    page = (ROOT / "docs/overlay_blocks.md").read_text()
    shown = "\n".join(re.findall(r"```(?:cpp|systemverilog)\n(.*?)```", page, re.DOTALL))
    added = "\n".join(line for line in PATCH.read_text().splitlines() if line.startswith("+"))
    pieces = [piece.strip() for line in shown.splitlines() for piece in line.split("//")[0].split("...")]
    assert len(pieces) > 20
    assert [piece for piece in pieces if piece not in added] == []
