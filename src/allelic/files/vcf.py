"""Writing VCF text as VCF, bgzipped VCF or BCF, with an index where the format has one."""

import re
import shlex
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import deflate

from allelic import __version__
from allelic.errors import AllelicError
from allelic.files.output import StrPath, staged

if TYPE_CHECKING:
    from allelic.files.records import Field

_BLOCK_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
_BLOCK_TEXT = 0xFF00
_COMPRESSION = 1
_LONGEST_FOR_TBI = 1 << 29
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")
_LEGAL_CONTIG = re.compile(r"[^\s,<>\"'`\\#][^\s,<>\"'`\\]*")


def header(
    *,
    contigs: Iterable[tuple[str, int | None]],
    fields: Sequence["Field"],
    definitions: Iterable[str] = (),
    samples: Sequence[str],
    command: Sequence[str] = (),
) -> bytes:
    """A VCF header. ``definitions`` are its FILTER and ALT lines, without the ##."""
    # More programs read 4.2, but that defines GP as Phred-scaled, and they all take probabilities.
    version = "4.3" if any(field.key == "GP" for field in fields) else "4.2"
    lines = [f"fileformat=VCFv{version}", f"source=allelic {__version__}"]
    if command:
        lines.append(f"allelicCommand={_one_line(shlex.join(command))}")
    for name, length in contigs:
        if not _LEGAL_CONTIG.fullmatch(name):
            raise AllelicError(f"VCF does not allow the contig name {name!r}; rename the contig")
        lines.append(f"contig=<ID={name}{'' if length is None else f',length={length}'}>")
    lines += ['FILTER=<ID=PASS,Description="All filters passed">']
    lines += map(_one_line, definitions)
    lines += [field.definition() for field in fields if field.section]
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    columns += ["FORMAT", *map(_one_line, samples)] if samples else []
    return "".join([*(f"##{line}\n" for line in lines), "\t".join(columns), "\n"]).encode()


def is_vcf(path: StrPath) -> bool:
    return str(path).lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf"))


def is_compressed(path: StrPath) -> bool:
    return str(path).lower().endswith((".gz", ".bgz", ".bcf"))


def bgzip(text: bytes) -> bytes:
    """BGZF blocks, which can be made apart and joined."""
    return b"".join(_block(text[at : at + _BLOCK_TEXT]) for at in range(0, len(text), _BLOCK_TEXT))


@contextmanager
def vcf_writer(
    path: StrPath, *, longest_contig: int = 0, bgzipped: bool = False
) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that writes the header and then sorted records. ``-`` is standard output.

    With ``bgzipped``, the caller has passed the text through ``bgzip`` if ``is_compressed(path)``.
    """
    if str(path) == "-":
        yield sys.stdout.buffer.write
        return
    compressed = is_compressed(path)
    with staged(path, companions=(".tbi", ".csi") if compressed else ()) as draft:
        with draft.open("wb") as file:
            yield file.write if bgzipped or not compressed else lambda text: file.write(bgzip(text))
            file.write(_block(b"") if compressed else b"")
        if compressed and draft.is_file():
            _finish(draft, str(path).lower().endswith(".bcf"), longest_contig > _LONGEST_FOR_TBI)


def _one_line(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _block(text: bytes) -> bytes:
    packed = bytes(deflate.deflate_compress(text, _COMPRESSION)) if text else b"\3\0"
    trailer = struct.pack("<II", deflate.crc32(text), len(text))
    size = len(_BLOCK_HEADER) + 2 + len(packed) + len(trailer)
    return _BLOCK_HEADER + struct.pack("<H", size - 1) + packed + trailer


def _finish(draft: Path, as_bcf: bool, long_contigs: bool) -> None:
    import pysam

    pysam.set_verbosity(0)  # or htslib reports that the draft has no index yet
    if as_bcf:
        text = draft.rename(f"{draft}.vcf.gz")
        with (
            pysam.VariantFile(str(text)) as records,
            pysam.VariantFile(str(draft), "wb", header=records.header) as bcf,
        ):
            for record in records:
                bcf.write(record)
    # Indexing is one long call into C, so the main thread only waits, where Ctrl-C can reach it.
    indexer = ThreadPoolExecutor(1)
    preset: Any = "bcf" if as_bcf else "vcf"  # pysam's stubs lack the first
    indexed = indexer.submit(
        pysam.tabix_index, str(draft), preset=preset, csi=as_bcf or long_contigs
    )
    indexer.shutdown(wait=False)
    indexed.result()
