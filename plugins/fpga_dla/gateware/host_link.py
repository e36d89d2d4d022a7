"""From an Ethernet PHY to a Wishbone master: LiteEth's UDP and Etherbone, behind a queue of whole, sound frames."""

from ipaddress import IPv4Address
from types import SimpleNamespace
from typing import Any

from address_map import CONSTANTS
from liteeth.common import eth_phy_description
from liteeth.core import LiteEthUDPIPCore
from liteeth.frontend.etherbone import LiteEthEtherbone
from liteeth.mac.core import LiteEthMACCore
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from litex.soc.interconnect.packet import PacketFIFO
from migen import READ_FIRST, Cat, ClockDomainsRenamer, If, Memory, Mux, Signal

WIDTH = 32
# Ethernet, IP, UDP and Etherbone, with room to spare.
HEADER_WORDS = 20
LONGEST_FRAME_WORDS = CONSTANTS["record_words"] + HEADER_WORDS
# The place, in both of the MAC's pipelines, between its checksum and padding and its change of width.
BETWEEN_FRAMING_AND_WIDTH = 4
# Locally administered; the IP address fills the rest.
MAC_PREFIX = 0x0254 << 32


def registered(description: Any) -> Any:
    """A stage that cuts both `valid` and `ready`. LiteEth's own `ready` runs through its whole stack in one cycle."""
    return stream.Buffer(description, pipe_ready=True)


class FrameQueue(LiteXModule):
    """Hands on a frame once all of it has come. Drops one that is damaged or does not fit, and never stalls."""

    def __init__(self, least_words: int) -> None:
        self.sink = sink = stream.Endpoint(eth_phy_description(WIDTH))
        self.source = source = stream.Endpoint(eth_phy_description(WIDTH))
        bits = least_words.bit_length()
        cells = Memory(WIDTH + len(sink.last_be), 1 << bits)
        writer, reader = cells.get_port(write_capable=True), cells.get_port(has_re=True, mode=READ_FIRST)
        self.specials += cells, writer, reader
        # Whole frames lie from `head` to `whole`, and the one that is arriving from there to `tail`.
        head, whole, tail = Signal(bits), Signal(bits), Signal(bits)
        spoilt, spoils = Signal(), Signal()

        self.comb += [
            sink.ready.eq(1),
            spoils.eq(spoilt | (sink.error != 0) | ((tail + 1)[:bits] == head)),
            writer.adr.eq(tail),
            writer.dat_w.eq(Cat(sink.data, Mux(sink.last, sink.last_be, 0))),
            writer.we.eq(sink.valid),
            reader.adr.eq(head),
            reader.re.eq(~source.valid | source.ready),
            Cat(source.data, source.last_be).eq(reader.dat_r),
            source.last.eq(source.last_be != 0),
        ]
        self.sync += [
            If(
                sink.valid,
                spoilt.eq(spoils & ~sink.last),
                If(spoils, tail.eq(whole)).Else(tail.eq(tail + 1), If(sink.last, whole.eq(tail + 1))),
            ),
            If(reader.re, source.valid.eq(head != whole), If(head != whole, head.eq(head + 1))),
        ]


class FramedPhy(LiteXModule):
    """A PHY with LiteEth's framing and a queue each way, on the system's clock.

    Alone, LiteEth acts on a frame before it has seen its checksum, and loses bytes of one while it is busy.
    """

    dw = WIDTH
    with_preamble_crc = False
    with_padding = False
    integrated_ifg_inserter = True

    def __init__(self, phy: Any) -> None:
        # The PHYs leave this low, and the checksum is then never compared.
        self.comb += phy.source.last_be.eq(phy.source.last)
        self.framing = LiteEthMACCore(
            phy, WIDTH, tx_cdc_depth=16, rx_cdc_depth=16, tx_cdc_buffered=True, rx_cdc_buffered=True
        )
        for path, domain in (self.framing.tx_datapath, "eth_tx"), (self.framing.rx_datapath, "eth_rx"):
            stage = ClockDomainsRenamer(domain)(registered(eth_phy_description(phy.dw)))
            path.submodules += stage
            path.pipeline.insert(BETWEEN_FRAMING_AND_WIDTH, stage)
        self.received = FrameQueue(CONSTANTS["queued_records"] * LONGEST_FRAME_WORDS)
        self.to_send = PacketFIFO(eth_phy_description(WIDTH), 1 << LONGEST_FRAME_WORDS.bit_length(), 2, buffered=True)
        self.comb += self.framing.source.connect(self.received.sink), self.to_send.source.connect(self.framing.sink)
        self.sink, self.source = self.to_send.sink, self.received.source


class RegisteredUdp(LiteXModule):
    """Stands in for the UDP core and its crossbar, with a stage each way in the one port that it gives out."""

    def __init__(self, udp: Any, number: int) -> None:
        port = udp.crossbar.get_port(number, dw=WIDTH)
        self.inward, self.outward = registered(port.source.description), registered(port.sink.description)
        self.comb += port.source.connect(self.inward.sink), self.outward.source.connect(port.sink)
        own_port = SimpleNamespace(sink=self.outward.sink, source=self.inward.source)
        self.crossbar = SimpleNamespace(dw=WIDTH, get_port=lambda *_, **__: own_port)


class HostLink(LiteXModule):
    def __init__(self, phy: Any, address: IPv4Address, clock_hz: int) -> None:
        self.framed = FramedPhy(phy)
        stack = LiteEthUDPIPCore(
            self.framed,
            mac_address=MAC_PREFIX | int(address),
            ip_address=int(address),
            clk_freq=clock_hz,
            dw=WIDTH,
            icmp_fifo_depth=512,
            with_ip_broadcast=False,
            with_sys_datapath=True,
            tx_cdc_depth=16,
            rx_cdc_depth=16,
        )
        self.stack = ClockDomainsRenamer({"eth_rx": "sys", "eth_tx": "sys"})(stack)
        self.udp = RegisteredUdp(stack.udp, CONSTANTS["default_port"])
        self.etherbone = LiteEthEtherbone(self.udp, CONSTANTS["default_port"], buffer_depth=256)
        self.bus = self.etherbone.wishbone.bus
