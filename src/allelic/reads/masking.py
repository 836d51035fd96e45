"""Turning bases of low quality into N, which no later step takes as evidence."""

from allelic.jit.compiled import kernel
from allelic.reads.records import Data, N, Reads, quality_at


@kernel
def mask_poor_bases(data: Data, reads: Reads, least_quality: int) -> None:
    for index in range(len(reads)):
        read = reads[index]
        for offset in range(read.length):
            if quality_at(data, read, offset) < least_quality:
                data[read.bases + (offset >> 1)] |= N << 4 - 4 * (offset & 1)
