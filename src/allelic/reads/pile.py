"""The old names of ``reads.buffer``, until ``calling.explanation`` stops using them."""

from allelic.reads.buffer import Buffer, Query

__all__ = ["Pile", "Query"]
Pile = Buffer
