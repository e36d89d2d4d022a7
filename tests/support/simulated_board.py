"""The board's own design, which Verilator runs behind a port on loopback."""

import socket
import struct
import subprocess
import time
from contextlib import contextmanager

import pytest
from programs import BIN, ROOT, tercet

SIMULATE = [ROOT / ".envs/gateware/bin/python", ROOT / "plugins/fpga_dla/gateware/simulate.py"]
# From the register maps in docs/overlay.md and docs/board.md.
STATUS, JOBS_DONE, TICKET, OWNER = 0x8000_0004, 0x8000_0014, 0x8000_0810, 0x8000_0818
BUSY = 1


class Board:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip().removeprefix("TERCET_FPGA_BOARDS=")
        assert self.address.startswith("127.0.0.1:")
        self.environment = {"TERCET_FPGA_BOARDS": self.address}

    def read(self, register):
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.connect(("127.0.0.1", int(self.address.partition(":")[2])))
            client.settimeout(0.5)
            for _ in range(100):
                client.send(struct.pack(">5I", 0x4E6F1044, 0, 0x000F0001, 0, register))
                try:
                    return int.from_bytes(client.recv(64)[-4:])
                except TimeoutError:
                    continue
        pytest.fail("the simulation does not answer")

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def run(self, *arguments, **options):
        return tercet("run", *arguments, "-d", "HETERO:FPGA.0,CPU", env=self.environment, **options)

    @contextmanager
    def running(self, *arguments):
        """Gives a `tercet run` once the overlay is busy with its job."""
        command = [BIN / "tercet", "run", *arguments, "-d", "FPGA.0"]
        with subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True) as client:
            try:
                self.wait_until(lambda: self.read(STATUS) & BUSY or client.poll() is not None)
                yield client
            finally:
                client.kill()

    def stop(self):
        """Gives the simulation's summary."""
        self.process.terminate()
        return self.process.communicate()[0]


@contextmanager
def simulation(*options):
    with subprocess.Popen([*SIMULATE, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Board(process)
        finally:
            process.kill()
