"""How each kind of sequencing reads and errs. The values are plausible, not fitted to a machine."""

from typing import NamedTuple


class Instrument(NamedTuple):
    """Change one with ``INSTRUMENTS["short"]._replace(stutter=0.0)``."""

    fragment_length: int  # the mean
    fragment_spread: float  # the standard deviation of its logarithm
    read_length: int  # of each mate; 0 reads the whole fragment once
    qualities: tuple[int, ...]  # rising
    quality_shares: tuple[float, ...]  # at the start of a read
    wear: float  # how many times commoner the low qualities are at its end
    optimism: float  # true error rate over the reported one
    damage: float  # substitutions per base, made in the library and so of any quality
    indel_rate: float  # one-base insertions and deletions per base
    stutter: float  # chance that a repeat of 10 units gains or loses one
    motif_error: float = 0.0  # chance that the A of a methylated GATC is read as G, on its strand
    deamination: float = 0.0  # chance that a C on the molecule's own strand has become T


INSTRUMENTS = {
    "short": Instrument(
        fragment_length=380,
        fragment_spread=0.25,
        read_length=150,
        qualities=(2, 11, 25, 37),
        quality_shares=(0.0003, 0.015, 0.03, 0.9547),
        wear=3.0,
        optimism=0.8,
        damage=1e-4,
        indel_rate=5e-6,
        stutter=0.01,
    ),
    "hifi": Instrument(
        fragment_length=14_000,
        fragment_spread=0.2,
        read_length=0,
        qualities=(10, 17, 22, 27, 35, 40),
        quality_shares=(0.004, 0.008, 0.013, 0.025, 0.05, 0.9),
        wear=1.0,
        optimism=0.4,
        damage=5e-5,
        indel_rate=4e-4,
        stutter=0.08,
    ),
    "ont": Instrument(
        fragment_length=12_000,
        fragment_spread=0.7,
        read_length=0,
        qualities=(4, 7, 10, 14, 18, 23, 28, 34, 40, 50),
        quality_shares=(0.012, 0.018, 0.025, 0.035, 0.05, 0.08, 0.13, 0.25, 0.25, 0.15),
        wear=1.0,
        optimism=0.6,
        damage=3e-4,
        indel_rate=6e-3,
        stutter=0.3,
    ),
}
