"""BGZF blocks (SAM specification, section 4.1), inflated inside kernels by libdeflate."""

import os
from pathlib import Path

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, helper
from allelic.jit.libdeflate import gunzip
from allelic.jit.native import address, load_u16, load_u32

MAGIC = b"\x1f\x8b\x08\x04"  # gzip, deflated, with an extra field
EOF_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
LARGEST_BLOCK = 1 << 16  # bytes, both before and after inflating
INCOMPLETE, CORRUPT = 0, -1

_MAGIC_WORD = int.from_bytes(MAGIC, "little")
_SIZE_FIELD = int.from_bytes(b"BC\x02\x00", "little")
_EXTRA_LENGTH_AT, _FIXED_HEADER, _TRAILER = 10, 12, 8  # bytes, as in RFC 1952


def bytes_at(path: Path, position: int, size: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        return os.pread(file.fileno(), size, max(0, position))


def check_not_truncated(name: str, path: Path) -> None:
    """Refuse a BGZF file that was cut short. Other formats pass."""
    end = bytes_at(path, path.stat().st_size - len(EOF_BLOCK), len(EOF_BLOCK))
    if bytes_at(path, 0, len(MAGIC)) == MAGIC and end != EOF_BLOCK:
        raise AllelicError(f"{name} is truncated: it does not end with the end-of-file block")


@helper
def block_size(packed: Array, at: int) -> int:
    """The size of the block at ``packed[at]``, or INCOMPLETE if it runs off the end, or CORRUPT."""
    if at + _FIXED_HEADER > len(packed):
        return INCOMPLETE
    if load_u32(packed, at) != _MAGIC_WORD:
        return CORRUPT
    field = at + _FIXED_HEADER
    header_end = field + load_u16(packed, at + _EXTRA_LENGTH_AT)
    if header_end > len(packed):
        return INCOMPLETE
    while field + 6 <= header_end:
        if load_u32(packed, field) == _SIZE_FIELD:
            size = load_u16(packed, field + 4) + 1
            if at + size < header_end + _TRAILER:
                return CORRUPT
            return size if at + size <= len(packed) else INCOMPLETE
        field += 4 + load_u16(packed, field + 2)
    return CORRUPT


@helper
def inflate_block(state: int, block: Array, out: Array) -> int:
    """Inflate one whole block into ``out`` and check its CRC. Returns the length, or CORRUPT."""
    length = load_u32(block, len(block) - 4)
    if length > min(LARGEST_BLOCK, len(out)):
        return CORRUPT
    failed = gunzip(state, address(block), len(block), address(out), length, 0)
    return CORRUPT if failed else length
