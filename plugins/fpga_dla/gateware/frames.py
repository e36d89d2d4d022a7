"""The host's side of the simulated cable: Ethernet frames for UDP and ARP."""

import struct
import zlib
from ipaddress import IPv4Address

from address_map import CONSTANTS
from host_link import MAC_PREFIX

# These exist only inside the simulation.
BOARD, HOST = IPv4Address("192.0.2.50"), IPv4Address("192.0.2.1")
BOARD_MAC, HOST_MAC = ((MAC_PREFIX | int(address)).to_bytes(6) for address in (BOARD, HOST))
PREAMBLE = b"\x55" * 7 + b"\xd5"
IP, ARP = b"\x08\x00", b"\x08\x06"
UDP = 17


def frame(kind: bytes, payload: bytes) -> bytes:
    content = (BOARD_MAC + HOST_MAC + kind + payload).ljust(60, b"\0")
    return PREAMBLE + content + zlib.crc32(content).to_bytes(4, "little")


def checksum(header: bytes) -> int:
    return -int.from_bytes(header) % 0xFFFF


def udp_frame(host_port: int, datagram: bytes) -> bytes:
    udp = struct.pack(">4H", host_port, CONSTANTS["default_port"], 8 + len(datagram), 0) + datagram
    start, ends = struct.pack(">BxH4xBB", 0x45, 20 + len(udp), 64, UDP), HOST.packed + BOARD.packed
    return frame(IP, start + checksum(start + ends).to_bytes(2) + ends + udp)


def arp_reply() -> bytes:
    return frame(ARP, struct.pack(">H2sBBH", 1, IP, 6, 4, 2) + HOST_MAC + HOST.packed + BOARD_MAC + BOARD.packed)


def parse(sent: bytes) -> tuple[int, bytes] | None:
    """The port and the datagram in a frame from the board, or None for ARP. Raises on what a host would drop."""
    content, payload = sent[len(PREAMBLE) : -4], sent[len(PREAMBLE) + 14 : -4]
    if not sent.startswith(PREAMBLE) or len(content) < 60 or zlib.crc32(content).to_bytes(4, "little") != sent[-4:]:
        raise ValueError(f"the board sent a damaged frame: {sent.hex()}")
    if content[12:14] == ARP:
        return None
    if content[:6] != HOST_MAC or payload[16:20] != HOST.packed or checksum(payload[:20]) != 0:
        raise ValueError(f"the board sent a frame with wrong headers: {sent.hex()}")
    port, size = struct.unpack_from(">2H", payload, 22)
    return port, payload[28 : 20 + size]
