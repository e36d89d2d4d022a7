"""A simulated board that a stand-in for openFPGALoader gives other bitstreams."""

import json
import re
import select
import shutil
import socket
import threading
from contextlib import ExitStack

import pytest
from programs import BIN, ROOT, error_of, execute, save_arrays, tercet
from simulated_board import OWNER, simulation
from small_models import dense_case, dense_model

SMALL = ROOT / "bitstreams/small_fp16"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def hash_of(image):
    return bytes.fromhex(json.loads((image / "manifest.json").read_text())["architecture_hash"])


def make_image(folder, megabytes):
    """It differs from small_fp16 only in its hash, so one simulation serves for both."""
    shutil.copytree(SMALL, folder)
    edit(folder / "architecture.json", memory_megabytes=megabytes)
    complaint = tercet("overlay", "program", folder, env={"PATH": str(folder)}, check=False).stderr
    digest = re.search(r"the image's is (\w{8})", complaint)[1]
    edit(folder / "manifest.json", architecture_hash=digest, ip_address="127.0.0.1")
    return folder


class Bench:
    """Stands between the driver and the simulation. Each load starts that afresh, under the loaded image's hash."""

    def __init__(self, folder):
        self.images = make_image(folder / "first", 256), make_image(folder / "second", 128)
        self.log, self.loader = folder / "loads.txt", folder / "openFPGALoader"
        self.log.touch()
        # As a real loader does, it ends only once the board is up again.
        self.up, self.is_up = folder / "up", threading.Event()
        wait = f'until [ -e "{self.up}" ]; do /bin/sleep 0.1; done'
        self.set_loader(f'/bin/rm "{self.up}"; echo "$@" >> "{self.log}"; echo Loading; {wait}')
        self.front, self.back = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
        for end in self.front, self.back:
            end.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.front.getsockname()[1]}"
        self.is_over = threading.Event()
        self.run_arguments = "run", dense_model(folder), "-i", save_arrays(folder / "x.npz", {"x": dense_case()[0]})

    def set_loader(self, script):
        self.loader.write_text(f"#!/bin/sh\n{script}\n")
        self.loader.chmod(0o755)

    def loads(self):
        return self.log.read_text().splitlines()

    def environment(self, cable):
        return {"TERCET_FPGA_BOARDS": self.address + cable, "PATH": str(self.loader.parent)}

    def run(self, image, cable):
        return tercet(*self.run_arguments, "-d", "FPGA", "--image", image, env=self.environment(cable), check=False)

    def serve(self):
        while not self.is_over.is_set():
            loads = self.loads()
            held = self.images[1] if loads and "/second/" in loads[-1] else self.images[0]
            with simulation() as self.board:
                self.board.read(OWNER)
                self.up.touch()
                self.is_up.set()
                self.relay(hash_of(held), loads)

    def relay(self, held, loads):
        real, client = hash_of(SMALL), None
        board = "127.0.0.1", int(self.board.address.partition(":")[2])
        while not self.is_over.is_set():
            ready = select.select([self.front, self.back], [], [], 0.1)[0]
            if self.loads() != loads:
                return
            if self.front in ready:
                datagram, client = self.front.recvfrom(2048)
                self.back.sendto(datagram.replace(held, real), board)
            if self.back in ready and (datagram := self.back.recv(2048)) and client:
                self.front.sendto(datagram.replace(real, held), client)


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    thread = threading.Thread(target=made.serve)
    thread.start()
    with ExitStack() as stack:
        for step in made.front.close, made.back.close, thread.join, made.is_over.set:
            stack.callback(step)
        assert made.is_up.wait(timeout=900)
        yield made


def test_models_of_two_images_take_turns_on_one_board(bench):
    first, second = bench.images
    environment = bench.environment("@ecpix5_r03:AB12") | {"TERCET_TEST_IMAGE_PAIR": f"{first},{second}"}
    printed = execute(BIN / "tercet_tests", "--gtest_filter=FpgaDevice.TakesTurns*", env=environment).stdout
    assert "[  PASSED  ] 1 test" in printed and "Loading" not in printed
    flags = "--board ecpix5_r03 --ftdi-serial AB12 --write-sram"
    assert bench.loads() == [f"{flags} {image}/ecpix5.bit" for image in (second, first)]


def test_a_board_is_left_as_it_is_unless_loading_is_asked_for_and_safe(bench):
    first, second = bench.images
    assert "list the board as ADDRESS@ecpix5" in error_of(bench.run(second, ""))
    assert "would move it to 192.168.1.50" in error_of(bench.run(SMALL, "@ecpix5"))
    assert "has no bitstream" in error_of(bench.run("large_fp16", "@ecpix5"))
    assert "needs its own serial number" in error_of(bench.run(second, "@ecpix5,127.0.0.1:9@ecpix5:AB12"))
    assert bench.loads() == []
    bench.set_loader("echo no such cable >&2; exit 1")
    assert "no such cable" in error_of(bench.run(second, "@ecpix5"))
    bench.set_loader("exit 0")
    assert "the USB cable goes to this board" in error_of(bench.run(second, "@ecpix5"))
    assert bench.board.read(OWNER) == 0
    assert bench.run(first, "@ecpix5").returncode == 0
