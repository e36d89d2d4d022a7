"""The images' records of resources, and how `./run resources` cuts a netlist."""

import json
import runpy
import shutil

from programs import ROOT, execute

SYNTHESIS = ROOT / "plugins/fpga_dla/synthesis"
CHECK = [ROOT / ".envs/gateware/bin/python", SYNTHESIS / "resources.py", "--check"]
IMAGES = sorted((ROOT / "bitstreams").iterdir())


def record_of(name):
    return json.loads((ROOT / "bitstreams" / name / "resources.json").read_text())


def test_every_image_has_a_record_of_this_rtl():
    assert [line.split(":")[0] for line in execute(*CHECK).stdout.splitlines()] == [image.name for image in IMAGES]
    for image in IMAGES:
        assert record_of(image.name)["family"] == ("ecp5" if image.name.startswith("small") else "ultrascale_plus")


def test_a_record_of_another_architecture_fails_the_check(tmp_path):
    path = shutil.copytree(ROOT / "bitstreams/large_fp16", tmp_path / "edited") / "architecture.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"blocks": ["pool"]}))
    result = execute(*CHECK, path.parent, check=False)
    assert result.returncode == 1
    assert "out of date in architecture_hash, rtl_sha256, blocks" in result.stderr


def test_fp11_needs_no_more_dsp_blocks_or_block_rams_than_fp16():
    for resource in "dsp_blocks", "block_rams":
        assert record_of("large_fp11")[resource] <= record_of("large_fp16")[resource]


def cell(kind, **ports):
    directions = {port: "output" if port in "YQ" else "input" for port in ports}
    return {"type": kind, "parameters": {}, "port_directions": directions, "connections": ports}


def test_lanes_fall_apart_and_unread_ones_cost_nothing():
    def nets(group):
        return [100 * group + lane for lane in range(12)]

    # Each lane adds two inputs. One wide multiplexer, with one comparison to steer it, and one register take them all.
    cells = [cell("$add", A=[a], B=[b], Y=[y]) for a, b, y in zip(nets(1), nets(2), nets(3), strict=True)]
    cells.append(cell("$eq", A=[2], B=[3], Y=[4]))
    cells.append(cell("$mux", A=nets(3), B=nets(4), S=[4], Y=nets(5)))
    cells.append(cell("$dff", CLK=[5], D=nets(5), Q=nets(6)))
    module = {"ports": {"out": {"direction": "output", "bits": nets(6)[:10]}}, "cells": dict(enumerate(cells))}
    counts = runpy.run_path(SYNTHESIS / "pieces.py")["count_pieces"](module)
    found = [(sorted(part["type"] for part in json.loads(text)["cells"].values()), n) for text, n in counts.items()]
    assert sorted(found) == [(["$add", "$mux"], 10), (["$eq"], 1)]
