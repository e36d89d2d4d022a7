"""The board's driver against the board's own design, which Verilator runs behind a port on loopback."""

import json
import re
import signal
import socket
import subprocess

import numpy as np
import pytest
from onnx import helper
from programs import error_of, load_arrays, save_arrays, tercet
from simulated_board import JOBS_DONE, OWNER, TICKET, simulation
from small_models import DEMO, DEMO_MODEL, TINY_IMAGE, dense_case, dense_model, port, save_model


@pytest.fixture
def board():
    with simulation() as started:
        yield started


@pytest.fixture
def dense(tmp_path):
    """The arguments of a short run."""
    return dense_model(tmp_path), "-i", save_arrays(tmp_path / "dense.npz", {"x": dense_case()[0]})


@pytest.fixture
def long_job(tmp_path):
    """The arguments of a run with little to upload, and a million cycles of work."""
    nodes = [helper.make_node("Conv", [f"x{n}", "w"], [f"x{n + 1}"], pads=[3] * 4) for n in range(40)]
    shape, weights = [1, 8, 32, 32], {"w": np.full((8, 8, 7, 7), 1 / 400, np.float32)}
    model = save_model(tmp_path / "long.onnx", nodes, [port("x0", shape)], [port("x40", shape)], weights)
    return model, "-i", save_arrays(tmp_path / "long.npz", {"x0": np.ones(shape, np.float32)})


def assert_same_as_emulator(board, folder, *arguments, image=None):
    named = ("--image", image) if image else ()
    board.run(*arguments, *named, "-o", folder / "board.npz", "--report", folder / "report.json", timeout=900)
    emulator = "-d", "HETERO:FPGA.emulator,CPU", "--image", image or "small_fp16"
    tercet("run", *arguments, *emulator, "-o", folder / "emulator.npz")
    got, expected = (load_arrays(folder / name) for name in ("board.npz", "emulator.npz"))
    assert expected
    assert {name: got[name].tobytes() for name in got} == {name: expected[name].tobytes() for name in expected}
    return json.loads((folder / "report.json").read_text())


def message_of(client):
    message = client.communicate(timeout=300)[1]
    return error_of(subprocess.CompletedProcess(client.args, client.returncode, None, message))


def test_classifies_the_demos_pictures_as_the_emulator_does(tmp_path, board):
    report = assert_same_as_emulator(board, tmp_path, DEMO_MODEL, "-i", DEMO / "pictures")
    assert (report["fpga"]["image"], report["fpga"]["cycles_from"]) == ("small_fp16", "board")
    assert board.read(JOBS_DONE) == 10
    assert board.read(OWNER) == 0
    # The middles of the simulated DRAM's windows.
    summary = board.stop()
    assert "[(1, 3), (2, 6)]" in summary
    # The weights went up once. In FP16 they take half of their file, and somewhat more in Winograd's form.
    assert 0.5 < int(re.search(r"wrote (\d+) bytes", summary)[1]) / DEMO_MODEL.stat().st_size < 1


def test_lost_repeated_and_damaged_packets_change_nothing_and_no_job_runs_twice(tmp_path):
    with simulation("--loss", "0.05", "--duplication", "0.02", "--damage", "0.02") as board:
        assert_same_as_emulator(board, tmp_path, DEMO_MODEL, "-i", DEMO / "pictures")
        assert board.read(JOBS_DONE) == 10
        assert int(re.search(r"Dropped (\d+)", board.stop())[1]) > 100


def test_packed_features_leave_their_neighbours_in_the_dram_alone(tmp_path):
    # Each part of the output is 25 words of 6 bytes, so it shares a word of the bus with the next.
    parts, random = "abcd", np.random.default_rng(0)
    nodes = [helper.make_node("Conv", ["x", f"w{part}"], [part]) for part in parts]
    nodes.append(helper.make_node("Concat", list(parts), ["y"], axis=1))
    weights = {f"w{part}": random.normal(size=(4, 4, 1, 1)).astype(np.float32) for part in parts}
    model = save_model(tmp_path / "m.onnx", nodes, [port("x", [1, 4, 5, 5])], [port("y", [1, 16, 5, 5])], weights)
    inputs = save_arrays(tmp_path / "x.npz", {"x": random.normal(size=(1, 4, 5, 5)).astype(np.float32)})
    with simulation("small_fp11") as board:
        for case in (model, "-i", inputs), (DEMO_MODEL, "-i", DEMO / "pictures/bag.png"):
            assert_same_as_emulator(board, tmp_path, *case, image="small_fp11")


def test_a_board_that_stops_in_mid_job_gives_an_error_and_no_output(tmp_path, board, long_job):
    with board.running(*long_job, "-o", tmp_path / "y.npz") as client:
        board.stop()
        assert f"the board at '{board.address}': no answer came in 5 s" in message_of(client)
    assert not (tmp_path / "y.npz").exists()


def test_one_program_has_the_board_until_it_falls_silent(tmp_path, board, long_job, dense):
    with board.running(*long_job) as first:
        assert "another program is using it" in error_of(board.run(*dense, check=False))
        on_usb = {"TERCET_FPGA_BOARDS": f"{board.address}@ecpix5", "PATH": str(tmp_path)}
        reconfiguring = tercet("run", *dense, "-d", "FPGA", "--image", TINY_IMAGE, env=on_usb, check=False)
        assert "another program is using it" in error_of(reconfiguring)
        first.send_signal(signal.SIGSTOP)
        # The first job is still reading and writing memory when the second program resets the overlay.
        assert_same_as_emulator(board, tmp_path, *dense)
        first.send_signal(signal.SIGCONT)
        assert "another program took it" in message_of(first)


def test_another_architecture_is_refused_before_anything_is_written(board, dense):
    assert "but the board's is" in error_of(board.run(*dense, "--image", TINY_IMAGE, check=False))
    assert board.read(TICKET) == 0


def test_a_dram_lane_that_never_reads_rightly_is_named(dense):
    with simulation("--good-settings", "0xFF") as board:
        assert "byte lane 1 reads wrongly at every setting" in error_of(board.run(*dense, check=False))
        assert board.read(OWNER) == 0


def test_boards_are_listed_in_order_and_only_when_configured():
    def names(environment):
        return re.findall(r"^FPGA\S*", tercet("devices", env=environment).stdout, re.MULTILINE)

    with socket.socket(type=socket.SOCK_DGRAM) as first:
        first.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{first.getsockname()[1]}"
        emulators = ["FPGA.emulator", "FPGA.rtl", "FPGA.0", "FPGA.1", "FPGA.2", "FPGA.3"]
        assert names({}) == names({"TERCET_FPGA_BOARDS": " "}) == emulators
        assert tercet("devices", env={}).stdout.count("a separate emulator") == 4
        listed = names({"TERCET_FPGA_BOARDS": f"{address}, {address}\r\n"})
        assert listed == ["FPGA.0", "FPGA.1", "FPGA.emulator", "FPGA.rtl"]
        with pytest.raises(BlockingIOError):
            first.recv(64, socket.MSG_DONTWAIT)


@pytest.mark.parametrize(
    ("address", "cause"),
    [("127.0.0.1:", "port"), ("127.0.0.1:0", "port"), ("127.0.0.1:65536", "port"), (":1234", "no host")],
)
def test_a_bad_address_is_named(dense, address, cause):
    message = error_of(tercet("run", *dense, "-d", "FPGA", env={"TERCET_FPGA_BOARDS": address}, check=False))
    assert f"the board at '{address}'" in message
    assert cause in message
