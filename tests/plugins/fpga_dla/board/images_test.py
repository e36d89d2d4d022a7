"""The bitstream's manifest, and `tercet overlay`."""

import json
import re
import shutil

import pytest
from programs import ROOT, error_of, execute, tercet
from small_models import TINY_IMAGE

SMALL = ROOT / "bitstreams/small_fp16"
CHECK = [ROOT / ".envs/gateware/bin/python", ROOT / "plugins/fpga_dla/synthesis/bitstream.py", "--check"]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def image(tmp_path):
    return shutil.copytree(SMALL, tmp_path / "an image")


@pytest.fixture
def program(tmp_path):
    """Runs the command with a stand-in for openFPGALoader, which prints its arguments."""

    def run(*arguments, status=0):
        loader = tmp_path / "openFPGALoader"
        loader.write_text(f"#!/bin/sh\nprintf '%s|' \"$@\"\nexit {status}\n")
        loader.chmod(0o755)
        return tercet("overlay", "program", *arguments, env={"PATH": str(tmp_path)}, check=False)

    return run


@pytest.mark.parametrize("name", ["small_fp16", "small_fp11"])
def test_the_committed_bitstream_was_built_from_this_rtl_and_meets_timing(name):
    execute(*CHECK, name)
    manifest = json.loads((SMALL.parent / name / "manifest.json").read_text())
    assert manifest["resources"]["multipliers"]["used"] >= 96
    assert {60, 125} <= {round(clock["needed_mhz"]) for clock in manifest["clocks"].values()}
    assert all(clock["achieved_mhz"] >= clock["needed_mhz"] for clock in manifest["clocks"].values())


def test_a_manifest_of_other_rtl_or_another_bitstream_fails_the_check(image):
    edit(image / "manifest.json", ip_address="192.0.2.7")
    (image / "ecpix5.bit").write_bytes(b"other")
    result = execute(*CHECK, image, check=False)
    assert result.returncode == 1
    assert "out of date in rtl_sha256, bitstream_sha256" in result.stderr


def test_an_image_with_another_memory_than_the_boards_is_refused(image):
    edit(image / "architecture.json", memory_megabytes=1024)
    assert "'memory_megabytes' up to 512" in execute(*CHECK, image, check=False).stderr


def test_lists_the_images_with_their_boards():
    headings, *lines = (re.split(r" {2,}", line) for line in tercet("overlay", "list").stdout.splitlines())
    rows = {line[0]: dict(zip(headings, line, strict=True)) for line in lines}
    assert set(rows) == {path.name for path in SMALL.parent.iterdir()}
    for name, row in rows.items():
        has_bitstream = (SMALL.parent / name / "manifest.json").exists()
        assert row["runs as"] == ("bitstream for ecpix5 at 192.168.1.50" if has_bitstream else "simulation only")
        assert row["format"] in name
        blocks = json.loads((SMALL.parent / name / "architecture.json").read_text())["blocks"]
        assert set(row["blocks"].split(",")) == set(blocks)
    assert (rows["large_fp16"]["multipliers"], rows["small_fp16"]["multipliers"]) == ("2,112", "96")
    assert "give a command: list, rank, " in error_of(tercet("overlay", check=False))


def test_program_hands_the_bitstream_to_the_loader(image, program):
    assert program(image).stdout.startswith(f"--board|ecpix5|--write-sram|{image}/ecpix5.bit|Loaded.")
    flashed = program("SMALL_fp16", "--flash", "--board", "ecpix5_r03").stdout
    assert flashed.startswith("--board|ecpix5_r03|--write-flash|")
    assert "TERCET_FPGA_BOARDS=192.168.1.50" in flashed


def test_program_names_what_is_wrong(tmp_path, image, program):
    no_loader = tercet("overlay", "program", image, env={"PATH": str(tmp_path / "empty")}, check=False)
    assert "cannot start openFPGALoader" in error_of(no_loader)
    assert "could not load" in error_of(program(image, status=1))
    assert "has no bitstream" in error_of(program("large_fp16"))
    (image / "ecpix5.bit").unlink()
    assert "ecpix5.bit: the bitstream is missing" in error_of(program(image))
    edit(image / "architecture.json", k_vec=2)
    assert "was built for the architecture" in error_of(program(image))
    (image / "manifest.json").write_text("{")
    assert "manifest.json: it must be JSON" in error_of(program(image))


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
