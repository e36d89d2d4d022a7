"""Leads the host's accesses to memory and registers, and carries out each write once however often it is sent."""

from typing import Any

from address_map import CONSTANTS
from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import FSM, If, Mux, NextState, NextValue, Signal


def word_bit(byte_mask: int) -> int:
    """Which bit of a word address a one-bit mask of byte addresses is."""
    return byte_mask.bit_length() - 3


class HostBus(LiteXModule):
    """A register's write counts only if its address carries `ticket`, and memory's only if it is at `next_write`."""

    def __init__(self, host: Any) -> None:
        self.memory, self.overlay, self.board = wishbone.Interface(), wishbone.Interface(), wishbone.Interface()
        self.ticket = Signal(CONSTANTS["ticket_bits"])
        self.next_write = Signal(32)
        self.move_next_write = Signal()
        self.hold = Signal()

        address, data, writes, counts = Signal(30), Signal(32), Signal(), Signal()
        is_register = address[word_bit(CONSTANTS["overlay_registers"])]
        is_board = address[word_bit(CONSTANTS["board_registers"] ^ CONSTANTS["overlay_registers"])]
        ticket = address[CONSTANTS["ticket_shift"] - 2 :][: len(self.ticket)]
        self.comb += counts.eq(Mux(is_register, ticket == self.ticket, address == self.next_write[2:]))

        self.fsm = fsm = FSM()
        fsm.act(
            "IDLE",
            NextValue(address, host.adr),
            NextValue(data, host.dat_w),
            NextValue(writes, host.we),
            If(host.cyc & host.stb & ~self.hold, host.ack.eq(host.we), NextState("CHOOSE")),
        )
        fsm.act(
            "CHOOSE",
            If(writes & ~counts, NextState("IDLE"))
            .Elif(~is_register, NextState("MEMORY"))
            .Elif(is_board, NextState("BOARD"))
            .Else(NextState("OVERLAY")),
        )
        for state, bus in ("MEMORY", self.memory), ("OVERLAY", self.overlay), ("BOARD", self.board):
            self.comb += bus.dat_w.eq(data), bus.we.eq(writes), bus.sel.eq(0xF)
            ends = If(writes, NextState("IDLE")).Else(NextValue(data, bus.dat_r), NextState("ANSWER"))
            fsm.act(state, bus.stb.eq(1), If(bus.ack, ends))
        fsm.act("ANSWER", host.ack.eq(1), NextState("IDLE"))

        offset = address[: word_bit(CONSTANTS["board_registers"] ^ CONSTANTS["overlay_registers"])]
        self.comb += host.dat_r.eq(data), self.memory.adr.eq(address)
        for bus in self.overlay, self.board:
            self.comb += bus.adr.eq(offset), bus.cyc.eq(bus.stb)
        # A record's writes are one burst, so that LiteDRAM gathers them into its wider words.
        self.sync += self.memory.cyc.eq(host.cyc | ~fsm.ongoing("IDLE"))
        self.comb += If(writes, self.memory.cti.eq(wishbone.CTI_BURST_INCREMENTING))

        self.sync += [
            If(
                fsm.ongoing("CHOOSE") & writes & counts,
                If(is_register, self.ticket.eq(self.ticket + 1)).Else(self.next_write.eq(self.next_write + 4)),
            ),
            If(self.move_next_write, self.next_write.eq(data)),
        ]
