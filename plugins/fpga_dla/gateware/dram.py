"""LiteDRAM's controller, its start-up, and the way to it from the overlay's AXI master."""

import copy
from typing import Any

from litedram.core import LiteDRAMCore
from litedram.frontend.axi import LiteDRAMAXI2Native, LiteDRAMAXIPort
from litedram.init import get_sdram_phy_init_sequence
from litex.gen import LiteXModule
from litex.soc.interconnect import axi, stream
from migen import Case, Cat, If, Mux, Replicate, Signal


class StartUp(LiteXModule):
    """Plays LiteDRAM's JEDEC sequence after power-up, with `2 ** pause_bits` cycles before each step."""

    def __init__(self, core: Any, settings: Any, module: Any, pause_bits: int) -> None:
        self.done = Signal()
        sequence, _ = get_sdram_phy_init_sequence(settings, module.timing_settings)
        step, pause = Signal(max=len(sequence) + 1), Signal(pause_bits, reset=1)
        phases = core.dfii.ext_dfi.phases
        first = phases[0]

        steps = {len(sequence): [self.done.eq(1)]}
        for index, (_, address, bank, flags, _) in enumerate(sequence):
            if "DFII_CONTROL" in flags:
                steps[index] = [
                    getattr(phase, name).eq(f"DFII_CONTROL_{name.upper()}" in flags)
                    for phase in phases
                    for name in ("cke", "odt", "reset_n")
                ]
            else:
                steps[index] = [first.address.eq(address), first.bank.eq(bank)] + [
                    getattr(first, f"{name}_n").eq(f"DFII_COMMAND_{name.upper()}" not in flags)
                    for name in ("cs", "ras", "cas", "we")
                ]
        self.comb += core.dfii.ext_dfi_sel.eq(~self.done)
        self.sync += [
            pause.eq(pause + 1),
            Cat(first.cs_n, first.ras_n, first.cas_n, first.we_n).eq(0b1111),
            If(~self.done & (pause == 0), step.eq(step + 1), Case(step, steps)),
        ]


class OverlayPort(LiteXModule):
    """Joins the overlay's bursts of reads and single writes to a port of twice its width, at a word a cycle.

    LiteDRAM's own converter waits out the memory's latency for every pair of words.
    """

    # In wide words. Queues this deep go into block RAM, of which more is left than of LUTs.
    QUEUE_DEPTH = 128

    def __init__(self, port: Any) -> None:
        width = port.data_width // 2
        self.bus = bus = axi.AXIInterface(data_width=width, address_width=32, id_width=1)
        # While `discard` is set, answers go nowhere. `idle` says that none is still to come.
        self.discard, self.idle = Signal(), Signal()
        wide = LiteDRAMAXIPort(data_width=port.data_width, address_width=32, id_width=1)
        # Without this stage, the controller's `ready` reaches the overlay's loop counters in one cycle.
        self.commands = stream.Buffer(port.cmd.description, pipe_ready=True)
        self.comb += self.commands.source.connect(port.cmd)
        staged = copy.copy(port)
        staged.cmd = self.commands.sink
        self.bridge = LiteDRAMAXI2Native(wide, staged, w_buffer_depth=self.QUEUE_DEPTH, r_buffer_depth=self.QUEUE_DEPTH)
        half_bit = (width // 8).bit_length() - 1
        for channel in wide.ar, wide.aw:
            self.comb += channel.size.eq(half_bit + 1), channel.burst.eq(axi.BURST_INCR)

        self.bursts = bursts = stream.SyncFIFO([("starts_high", 1), ("len", 8), ("id", 1)], 16, buffered=True)
        self.words = words = stream.Buffer([("data", width), ("id", 1)], pipe_ready=True)
        beat, high, last = Signal(8), Signal(), Signal()
        self.comb += [
            bus.ar.ready.eq(wide.ar.ready & bursts.sink.ready),
            wide.ar.valid.eq(bus.ar.valid & bursts.sink.ready),
            wide.ar.addr[half_bit + 1 :].eq(bus.ar.addr[half_bit + 1 :]),
            wide.ar.len.eq((bus.ar.len + bus.ar.addr[half_bit]) >> 1),
            bursts.sink.valid.eq(bus.ar.valid & wide.ar.ready),
            bursts.sink.payload.raw_bits().eq(Cat(bus.ar.addr[half_bit], bus.ar.len, bus.ar.id)),
            high.eq(bursts.source.starts_high ^ beat[0]),
            last.eq(beat == bursts.source.len),
            words.sink.valid.eq(wide.r.valid),
            words.sink.data.eq(Mux(high, wide.r.data[width:], wide.r.data[:width])),
            words.sink.id.eq(bursts.source.id),
            words.sink.last.eq(last),
            wide.r.ready.eq(words.sink.ready & (high | last)),
            bursts.source.ready.eq(wide.r.valid & words.sink.ready & last),
            *(getattr(bus.r, name).eq(getattr(words.source, name)) for name in ("valid", "data", "id", "last")),
            words.source.ready.eq(bus.r.ready | self.discard),
        ]
        self.sync += If(words.sink.valid & words.sink.ready, beat.eq(Mux(last, 0, beat + 1)))

        # An address and its word go in together, so a reset of the overlay never parts them.
        writes, unanswered = Signal(), Signal(max=2 * self.QUEUE_DEPTH)
        self.addresses = addresses = stream.SyncFIFO([("addr", 32)], 2)
        self.comb += [
            writes.eq(bus.aw.valid & bus.w.valid & addresses.sink.ready & wide.w.ready),
            *(signal.eq(writes) for signal in (bus.aw.ready, bus.w.ready, addresses.sink.valid, wide.w.valid)),
            addresses.sink.addr[half_bit + 1 :].eq(bus.aw.addr[half_bit + 1 :]),
            addresses.source.connect(wide.aw),
            wide.w.data.eq(Replicate(bus.w.data, 2)),
            wide.w.strb.eq(Mux(bus.aw.addr[half_bit], bus.w.strb << len(bus.w.strb), bus.w.strb)),
            wide.w.last.eq(1),
            wide.b.ready.eq(1),
        ]
        self.sync += bus.b.valid.eq(wide.b.valid), unanswered.eq(unanswered + writes - bus.b.valid)
        self.comb += self.idle.eq((bursts.level == 0) & ~words.source.valid & (unanswered == 0))


class Dram(LiteXModule):
    def __init__(self, phy: Any, module: Any, pause_bits: int) -> None:
        self.core = LiteDRAMCore(phy, module.geom_settings, module.timing_settings, module.clk_freq)
        self.start_up = StartUp(self.core, phy.settings, module, pause_bits)
        self.overlay_port = OverlayPort(self.core.crossbar.get_port())
        self.host_port = self.core.crossbar.get_port()
