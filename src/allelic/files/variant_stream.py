"""The bytes of a file that may be plain, gzipped or bgzipped."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any

import numpy as np

from allelic.errors import AllelicError
from allelic.jit.compiled import Array, kernel
from allelic.jit.native import load_u32
from allelic.reads.bgzf import (
    CORRUPT,
    EOF_BLOCK,
    INCOMPLETE,
    LARGEST_BLOCK,
    MAGIC,
    block_size,
    decompressor,
    inflate_block,
)

PIECE = 6 << 20
Mapper = Callable[[Callable[[Any], Any], Iterator[Any]], Iterator[Any]]


def pieces(file: BufferedReader, name: str, map_: Mapper) -> Iterator[bytes | memoryview]:
    """The inflated content, a few megabytes at a time. ``map_`` may inflate on other threads."""
    start = file.peek(len(MAGIC))
    try:
        if start.startswith(MAGIC):
            yield from map_(_inflated, _runs_of_blocks(file))
        else:
            source = gzip.GzipFile(fileobj=file) if start.startswith(MAGIC[:2]) else file
            yield from iter(lambda: source.read(PIECE), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise AllelicError(f"{name} is truncated or damaged: {error}") from error


def _runs_of_blocks(file: BufferedReader) -> Iterator[tuple[Array, int]]:
    """Whole BGZF blocks, with their inflated size."""
    packed, finished = np.empty(0, np.uint8), False
    while more := file.read(PIECE):
        packed = np.concatenate([packed, np.frombuffer(more, np.uint8)])
        while (run := _measure(packed, PIECE))[0]:
            end, size = run
            if end == CORRUPT:
                raise gzip.BadGzipFile("a compressed block has a bad header")
            finished = packed[:end][-len(EOF_BLOCK) :].tobytes() == EOF_BLOCK
            yield packed[:end], size
            packed = packed[end:]
    if len(packed) or not finished:
        raise EOFError("the end-of-file block is missing")


def _inflated(run: tuple[Array, int]) -> memoryview:
    packed, size = run
    out = np.empty(size, np.uint8)
    with decompressor() as state:
        if not _inflate(state, packed, out):
            raise gzip.BadGzipFile("a compressed block fails its check")
    return out.data


@kernel
def _measure(packed: Array, enough: int) -> tuple[int, int]:
    """Where the whole blocks end, or CORRUPT, and their inflated size, up to about ``enough``."""
    at = inflated = 0
    while inflated < enough:
        size = block_size(packed, at)
        if size == INCOMPLETE:
            break
        if size == CORRUPT:
            return CORRUPT, 0
        at += size
        inflated += min(load_u32(packed, at - 4), LARGEST_BLOCK)
    return at, inflated


@kernel
def _inflate(state: int, packed: Array, out: Array) -> bool:
    at = filled = 0
    while at < len(packed):
        size = block_size(packed, at)
        length = inflate_block(state, packed[at : at + size], out[filled:])
        if length == CORRUPT:
            return False
        at, filled = at + size, filled + length
    return True
