"""Writes the Verilog and the pin constraints of the design for a LambdaConcept ECPIX-5, as top.v and top.lpf."""

import argparse
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from board_system import CLOCK_HZ, BoardSystem, require_fit
from litedram.phy import ECP5DDRPHY
from liteeth.phy.ecp5rgmii import LiteEthPHYRGMII
from litex.gen import LiteXModule
from litex_boards.platforms.lambdaconcept_ecpix5 import Platform
from litex_boards.targets.lambdaconcept_ecpix5 import _CRG


class Ecpix5(LiteXModule):
    def __init__(self, platform: Any, address: IPv4Address) -> None:
        self.clocks = _CRG(platform, CLOCK_HZ)
        self.dram_phy = ECP5DDRPHY(platform.request("ddram"), sys_clk_freq=CLOCK_HZ)
        self.comb += self.clocks.stop.eq(self.dram_phy.init.stop), self.clocks.reset.eq(self.dram_phy.init.reset)
        # The board's PHY chip delays the receive clock itself.
        self.ethernet_phy = LiteEthPHYRGMII(platform.request("eth_clocks"), platform.request("eth"), rx_delay=0)
        self.system = BoardSystem(self.dram_phy, self.ethernet_phy, address)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="its folder")
    parser.add_argument("folder")
    parser.add_argument("address", type=IPv4Address, help="the board's own")
    arguments = parser.parse_args()
    require_fit(arguments.image)
    platform = Platform(device="85F")
    platform.build(Ecpix5(platform, arguments.address), build_dir=arguments.folder, build_name="top", run=False)


if __name__ == "__main__":
    main()
