"""Columns into a matrix of features, by a recipe that a saved model can repeat."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from eigencut.tables import drift
from eigencut.tables.columns import Column, read_column
from eigencut.tables.dataset import Table
from eigencut.tables.encoding import (
    Encoding,
    codes,
    encode_category,
    encode_numbers,
    encode_text,
    encode_vector,
)
from eigencut.tables.globe import Place
from eigencut.tables.names import match_columns
from eigencut.tables.numbers import sample
from eigencut.tables.plain_numbers import with_plain_numbers

# Fewer unscaled columns than this keep full precision: coordinates can be large and close.
_PRECISE_COLUMNS = 16


@dataclass(frozen=True)
class Preparation:
    encodings: list[Encoding]
    scaled: bool
    places: list[Place] = field(default_factory=list)
    # What the features of the numbers and places add to the scores, if there are scores.
    number_scores: np.ndarray | None = None

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Preparation":
        encodings = [Encoding(**fields) for fields in saved["encodings"]]
        places = [Place(**fields) for fields in saved.get("places", [])]
        return cls(encodings, saved["scaled"], places, saved.get("number_scores"))

    def to_saved(self) -> dict[str, Any]:
        return vars(self) | {
            "encodings": [vars(each) for each in self.encodings],
            "places": [vars(each) for each in self.places],
        }

    def read_columns(self, table: Table) -> list[Column]:
        """The columns of a new table, read as those of the first were."""
        names = match_columns([each.name for each in self.encodings], table.cells.columns)
        kinds = [(name, each.kind) for name, each in zip(names, self.encodings, strict=True)]
        table = with_plain_numbers(table, (name for name, kind in kinds if kind == "number"))
        return [read_column(table, name, kind) for name, kind in kinds]

    def encode(self, columns: list[Column]) -> Any:
        """Dense features, or sparse ones if there is text. Numbers come first and text last."""
        pairs = self._pairs(columns)
        blocks = [self.encode_measured(columns)]
        if self.number_scores is not None:
            # Not BLAS, which rounds a row differently in batches of different sizes.
            scores = np.einsum("ij,jk->ik", blocks[0], self.number_scores.astype(blocks[0].dtype))
            for encoding, values in pairs:
                if encoding.scores is not None:
                    scores += encoding.scores.astype(scores.dtype)[codes(encoding, values)]
            blocks.append(scores)
        for kind, encode in _BLOCK_ENCODERS.items():
            blocks += [encode(e, values) for e, values in pairs if e.kind == kind and e.weight]
        blocks = [block for block in blocks if block.shape[1]] or [np.zeros((len(blocks[0]), 1))]
        if len(blocks) == 1:
            return blocks[0]
        if isinstance(blocks[-1], np.ndarray):
            return np.hstack(blocks)
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")

    def encode_measured(self, columns: list[Column]) -> np.ndarray:
        """The features of the numbers and the places."""
        pairs = self._pairs(columns)
        dtype = np.float64 if len(pairs) < _PRECISE_COLUMNS and not self.scaled else np.float32
        numbers = [(e, values) for e, values in pairs if e.kind == "number" and e.weight]
        n_rows = len(columns[0].values)
        blocks = [encode_numbers(numbers, dtype) if numbers else np.empty((n_rows, 0), dtype)]
        named = {encoding.name: values for encoding, values in pairs}
        for place in self.places:
            degrees = np.column_stack([named[place.latitude], named[place.longitude]])
            blocks.append(place.encode(degrees).astype(dtype))
        return np.hstack(blocks) if self.places else blocks[0]

    def prepare(self, table: Table) -> Any:
        return self.encode(self.read_columns(table))

    def drift(self, columns: list[Column]) -> Iterator[str | None]:
        """For each column that counts, a sentence if it has moved far from the first table's."""
        for encoding, values in self._pairs(columns):
            if not encoding.usual:
                continue
            if encoding.kind == "number":
                yield drift.number_drift(encoding.name, encoding.usual, sample(values).to_numpy())
            else:
                is_new = codes(encoding, sample(values)) == len(encoding.levels)
                yield drift.category_drift(encoding.name, is_new)

    def _pairs(self, columns: list[Column]) -> list[tuple[Encoding, pl.Series]]:
        return list(zip(self.encodings, (column.values for column in columns), strict=True))


_BLOCK_ENCODERS = {"category": encode_category, "vector": encode_vector, "text": encode_text}
