"""The board's system with models in place of its PHYs, for Verilator."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from board_system import CLOCK_HZ, MEMORY_CHIP, BoardSystem
from litedram.phy import ECP5DDRPHY, dfi
from litedram.phy.model import SDRAMPHYModel
from liteeth.phy.gmii import LiteEthPHYGMIIRX, LiteEthPHYGMIITX
from litex.gen import LiteXModule
from litex.gen.fhdl.verilog import convert
from litex_boards.platforms.lambdaconcept_ecpix5 import Platform
from migen import Cat, ClockDomain, ClockDomainsRenamer, If, Record, Replicate, Signal


class DramModel(LiteXModule):
    """LiteDRAM's model of the chip, with the ECP5 PHY's latencies and calibration registers.

    A byte lane's setting is 8 * bitslip + delay. It reads rightly only at those whose bit is set in its half of
    `good_settings`.
    """

    def __init__(self, platform: Any) -> None:
        real = ECP5DDRPHY(platform.request("ddram"), sys_clk_freq=CLOCK_HZ)
        for register in real.get_csrs():
            setattr(self, f"_{register.name}", register)
        self.settings = real.settings
        self.chip = SDRAMPHYModel(MEMORY_CHIP, self.settings)
        first = self.chip.dfi.phases[0]
        self.dfi = dfi.Interface(len(first.address), len(first.bank), 1, len(first.rddata), self.settings.nphases)
        self.good_settings = Signal(64, name_override="good_settings")
        self.chosen_settings = Signal(16, name_override="chosen_settings")

        errors = []
        for lane in range(2):
            delay, slip, good = Signal(3), Signal(2), Signal()
            self.sync += [
                If(
                    real._dly_sel.storage[lane],
                    If(real._rdly_dq_inc.wr_stb, delay.eq(delay + 1)),
                    If(real._rdly_dq_rst.wr_stb, delay.eq(0)),
                    If(real._rdly_dq_bitslip.wr_stb, slip.eq(slip + 1)),
                    If(real._rdly_dq_bitslip_rst.wr_stb, slip.eq(0)),
                ),
                good.eq(self.good_settings[32 * lane : 32 * lane + 32] >> Cat(delay, slip)),
                If(real._burstdet_clr.wr_stb, real._burstdet_seen.status[lane].eq(0)),
                If(first.rddata_valid, real._burstdet_seen.status[lane].eq(1)),
            ]
            self.comb += self.chosen_settings[8 * lane : 8 * lane + 8].eq(Cat(delay, slip))
            errors.append(Replicate(~good, 8))
        for outer, inner in zip(self.dfi.phases, self.chip.dfi.phases, strict=True):
            self.comb += outer.connect(inner, omit={"rddata"})
            self.comb += outer.rddata.eq(inner.rddata ^ Replicate(Cat(errors), len(inner.rddata) // 16))


class GmiiPhy(LiteXModule):
    dw = 8

    def __init__(self) -> None:
        self.pads = Record([("rx_dv", 1), ("rx_data", 8), ("tx_en", 1), ("tx_data", 8)])
        for name, _ in self.pads.layout:
            getattr(self.pads, name).name_override = name
        self.receiver = ClockDomainsRenamer("eth_rx")(LiteEthPHYGMIIRX(self.pads))
        self.sender = ClockDomainsRenamer("eth_tx")(LiteEthPHYGMIITX(self.pads))
        self.sink, self.source = self.sender.sink, self.receiver.source


class SimulatedBoard(LiteXModule):
    def __init__(self, platform: Any, address: IPv4Address) -> None:
        self.cd_sys, self.cd_eth_rx, self.cd_eth_tx = (ClockDomain(name) for name in ("sys", "eth_rx", "eth_tx"))
        self.dram_phy = DramModel(platform)
        self.ethernet_phy = GmiiPhy()
        self.system = BoardSystem(self.dram_phy, self.ethernet_phy, address, pause_bits=5)


def write_verilog(path: Path, address: IPv4Address) -> None:
    platform = Platform()
    board = SimulatedBoard(platform, address)
    ports = {*board.ethernet_phy.pads.flatten(), board.dram_phy.good_settings, board.dram_phy.chosen_settings}
    for domain in board.cd_sys, board.cd_eth_rx, board.cd_eth_tx:
        ports |= {domain.clk, domain.rst}
    path.write_text(convert(board, ios=ports, name=path.stem, platform=platform).main_source)
