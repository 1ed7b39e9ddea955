"""Codes for the words of a categorical column."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.table.columns import NO_POSITION


@dataclass(frozen=True)
class Vocabulary:
    """A word's code is its position. New words are sorted, whatever the order of the rows."""

    words: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))

    def __len__(self) -> int:
        return len(self.words)

    def codes(self, words: pa.Array) -> Array:
        """For distinct words. Unknown ones get the codes that `extended` would give them."""
        codes = self._known_codes(words)
        if len(unknown := np.flatnonzero(codes < 0)):
            order = pc.sort_indices(words.take(unknown)).to_numpy()
            codes[unknown[order]] = len(self) + np.arange(len(unknown))
        return codes

    def extended(self, words: pa.Array) -> "Vocabulary":
        unknown = words.filter(self._known_codes(words) < 0) if len(self) else words
        return Vocabulary(pa.concat_arrays([self.words, unknown.sort()])) if len(unknown) else self

    def _known_codes(self, words: pa.Array) -> Array:
        # This way round, a small batch does not hash a large vocabulary into a table.
        positions = pc.index_in(self.words, words, skip_nulls=True).fill_null(NO_POSITION)
        codes = np.full(len(words) + 1, -1)
        codes[positions.to_numpy()] = np.arange(len(self))
        return codes[:-1]
