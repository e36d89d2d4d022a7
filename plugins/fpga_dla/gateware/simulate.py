"""Runs the board's system under Verilator, with a model of its DRAM, behind a UDP port on loopback."""

import argparse
import ctypes
import fcntl
import hashlib
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import frames
from board_system import CLOCK_HZ, require_fit
from simulated_board import write_verilog

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
LOOPBACK = "127.0.0.1"
# In cycles of Ethernet's clock: how often the socket is looked at, and after how much silence the clocks stop.
SLICE, SILENCE = 128, 30_000
# The byte of an Etherbone datagram that says how many words it writes.
WRITE_COUNT = 10
# Each byte lane reads rightly at three delays of one bitslip.
GOOD_SETTINGS = 0b111 << 8 + 2 | 0b111 << 32 + 16 + 5


def build(image: Path) -> Path:
    """Gives the Verilated board as a library, which is kept until its sources change."""
    folder = ROOT / "build/board_simulation" / image.resolve().name
    library, stamp = folder / "obj_dir/board.so", folder / "digest"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([ROOT / "build/bin/write_rtl", image, folder], check=True)
        require_fit(image)
        sources = sorted(path for path in [*folder.glob("dla_*"), *HERE.iterdir()] if path.is_file())
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        if library.exists() and stamp.exists() and stamp.read_text() == digest:
            return library
        print("Building the simulation", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        write_verilog(folder / "board.v", frames.BOARD)
        shutil.copy(HERE / "harness.cpp.in", folder / "harness.cpp")
        compiler = "x86_64-conda-linux-gnu-c++"
        command = ["verilator", "-f", str(HERE / "verilator.f"), "-MAKEFLAGS", f"CXX={compiler} LINK={compiler}"]
        environment = {"PATH": f"{ROOT / '.envs/rtl/bin'}:{os.environ['PATH']}"}
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        stamp.write_text(digest)
    return library


class Cable:
    """Carries datagrams between the socket and the board, with the faults that the options ask for."""

    def __init__(self, board: ctypes.CDLL, server: socket.socket, options: argparse.Namespace) -> None:
        self.board, self.server, self.options = board, server, options
        self.chance = random.Random(options.seed)
        self.carried = self.lost = self.uploaded = 0

    def copies(self) -> int:
        self.carried += 1
        if self.chance.random() < self.options.loss:
            self.lost += 1
            return 0
        return 2 if self.chance.random() < self.options.duplication else 1

    def to_board(self) -> None:
        datagram, (_, port) = self.server.recvfrom(2048)
        self.uploaded += 4 * sum(datagram[WRITE_COUNT : WRITE_COUNT + 1])
        for _ in range(self.copies()):
            frame = bytearray(frames.udp_frame(port, datagram))
            if self.chance.random() < self.options.damage:
                frame[self.chance.randrange(len(frame))] ^= 1 << self.chance.randrange(8)
            self.board.send_frame(bytes(frame), len(frame))

    def from_board(self, frame: bytes) -> None:
        if (parsed := frames.parse(frame)) is None:
            self.board.send_frame(frames.arp_reply(), len(frames.arp_reply()))
            return
        port, datagram = parsed
        for _ in range(self.copies()):
            self.server.sendto(datagram, (LOOPBACK, port))

    def serve(self) -> None:
        frame = ctypes.create_string_buffer(2048)
        silence = 0
        while True:
            while select.select([self.server], [], [], 0 if silence < SILENCE else None)[0]:
                self.to_board()
                silence = 0
            silence += SLICE
            if size := self.board.run(SLICE, frame, len(frame)):
                self.from_board(frame.raw[:size])
                silence = 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run simulate-board", description=__doc__)
    parser.add_argument("image", nargs="?", default="small_fp16", help="a name or a folder (default: %(default)s)")
    parser.add_argument("--port", type=int, default=0, help="by default, any that is free")
    parser.add_argument("--loss", type=float, default=0, help="the share of datagrams to drop, each way")
    parser.add_argument("--duplication", type=float, default=0, help="the share to deliver twice")
    parser.add_argument("--damage", type=float, default=0, help="the share of frames to the board with a wrong bit")
    parser.add_argument("--seed", type=int, default=1, help="for those faults")
    parser.add_argument(
        "--good-settings",
        type=lambda text: int(text, 0),
        default=GOOD_SETTINGS,
        help="where the DRAM reads rightly: a mask with bit 32 * lane + 8 * bitslip + delay",
    )
    options = parser.parse_args()
    image = {path.name: path for path in ROOT.glob("bitstreams/*")}.get(options.image.lower(), Path(options.image))

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        try:
            server.bind((LOOPBACK, options.port))
            board = ctypes.CDLL(build(image))
        except (OSError, OverflowError, subprocess.CalledProcessError) as error:
            sys.exit(f"Cannot start the simulation: {error}")
        board.power_up(CLOCK_HZ, ctypes.c_uint64(options.good_settings))
        cable = Cable(board, server, options)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"TERCET_FPGA_BOARDS={LOOPBACK}:{server.getsockname()[1]}", flush=True)
        try:
            cable.serve()
        except KeyboardInterrupt:
            settings = [divmod(setting, 8) for setting in board.chosen_settings().to_bytes(2, "little")]
            print(f"Dropped {cable.lost} of {cable.carried} datagrams. The host wrote {cable.uploaded} bytes.")
            print(f"The byte lanes' (bitslip, delay): {settings}")


if __name__ == "__main__":
    main()
