"""The overlay with its memory and its link to the host: all of a board's design but the clocks and the two PHYs."""

import json
import sys
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from address_map import CONSTANTS, REGISTERS
from dram import Dram
from host_bus import HostBus
from host_link import HostLink
from litedram.frontend.wishbone import LiteDRAMWishbone2Native
from litedram.modules import MT41K256M16
from litex.gen import LiteXModule
from litex.soc.interconnect import axi, csr_bus, wishbone
from litex.soc.interconnect.csr import CSR
from migen import ClockSignal, If, Instance, ResetSignal, Signal

CLOCK_HZ = CONSTANTS["board_clock_hz"]
MEMORY_CHIP = MT41K256M16(CLOCK_HZ, "1:2")
BUS_BYTES, MEMORY_MEGABYTES = 8, 512

# The ports of `dla_top`, by channel. `valid` and `ready` are added to each.
REGISTER_PORTS = {"aw": ["addr"], "w": ["data"], "b": ["resp"], "ar": ["addr"], "r": ["data", "resp"]}
ADDRESS_PORTS = ["addr", "id", "len", "size", "burst"]
MEMORY_PORTS = {
    "aw": ADDRESS_PORTS,
    "w": ["data", "strb", "last"],
    "b": ["id", "resp"],
    "ar": ADDRESS_PORTS,
    "r": ["data", "id", "resp", "last"],
}


def require_fit(image: Path) -> None:
    """Exits unless the image's memory is one that the board has."""
    architecture = json.loads((image / "architecture.json").read_bytes())
    if architecture["bus_bytes"] != BUS_BYTES or architecture["memory_megabytes"] > MEMORY_MEGABYTES:
        sys.exit(f"{image}: the board needs 'bus_bytes' {BUS_BYTES}, and 'memory_megabytes' up to {MEMORY_MEGABYTES}")


def axi_ports(prefix: str, bus: Any, fields: dict[str, list[str]], is_master: bool) -> dict[str, Any]:
    ports = {}
    for channel, names in fields.items():
        sends = is_master == (channel in ("aw", "w", "ar"))
        for name in [*names, "valid", "ready"]:
            direction = "o" if sends != (name == "ready") else "i"
            ports[f"{direction}_{prefix}_{channel}{name}"] = getattr(getattr(bus, channel), name)
    return ports


class BoardSystem(LiteXModule):
    """`pause_bits` sets the pace of the DRAM's start-up. The default gives it the 500 us that DDR3 asks for."""

    def __init__(self, dram_phy: Any, ethernet_phy: Any, address: IPv4Address, pause_bits: int = 16) -> None:
        self.dram = Dram(dram_phy, MEMORY_CHIP, pause_bits)
        self.link = HostLink(ethernet_phy, address, CLOCK_HZ)
        self.bus = bus = HostBus(self.link.bus)
        self.memory_bridge = LiteDRAMWishbone2Native(bus.memory, self.dram.host_port)
        self.interrupt, self.resetting = Signal(), Signal(reset=1)
        self.comb += bus.hold.eq(self.resetting | ~self.dram.start_up.done)
        self.add_overlay()
        self.add_registers(dram_phy)

    def add_overlay(self) -> None:
        control = axi.AXILiteInterface()
        self.control_bridge = axi.Wishbone2AXILite(self.bus.overlay, control)
        ports = axi_ports("s", control, REGISTER_PORTS, is_master=False)
        ports |= {name: ports[name][:8] for name in ("i_s_awaddr", "i_s_araddr")}
        ports |= axi_ports("m", self.dram.overlay_port.bus, MEMORY_PORTS, is_master=True)
        reset = Signal(reset_less=True)
        self.sync += reset.eq(ResetSignal() | self.resetting)
        self.comb += self.dram.overlay_port.discard.eq(reset)
        self.specials += Instance(
            "dla_top", name="overlay", i_clk=ClockSignal(), i_rst=reset, o_irq=self.interrupt, **ports
        )
        # The overlay stays in reset until memory has answered all that it asked for.
        stopped = Signal()
        self.sync += stopped.eq(reset), If(stopped & self.dram.overlay_port.idle, self.resetting.eq(0))

    def add_registers(self, dram_phy: Any) -> None:
        # Those for calibration are the PHY's own.
        registers = {name: getattr(dram_phy, f"_{name}", None) or CSR(32, name=name) for name in REGISTERS}
        cycles, owner, renewals = Signal(32), Signal(32), Signal(32)
        values = {
            "signature": CONSTANTS["board_signature"],
            "cycles": cycles,
            "interrupt": self.interrupt,
            "ticket": self.bus.ticket,
            "next_write": self.bus.next_write,
            "owner": owner,
            "lease": owner,
            "renewals": renewals,
        }
        self.comb += [registers[name].rd_data.eq(value) for name, value in values.items()]
        self.comb += self.bus.move_next_write.eq(registers["next_write"].wr_stb)
        self.sync += [
            cycles.eq(cycles + 1),
            If(registers["reset"].wr_stb, self.resetting.eq(1)),
            If(registers["owner"].wr_stb, owner.eq(registers["owner"].wr_data)),
            If(registers["lease"].rd_stb, renewals.eq(renewals + 1)),
        ]
        self.bank = csr_bus.CSRBank(list(registers.values()), bus=csr_bus.Interface(data_width=32))
        self.bank_bridge = wishbone.Wishbone2CSR(self.bus.board, self.bank.bus)
