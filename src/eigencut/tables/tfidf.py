"""Text as tf-idf vectors."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfTransformer

from eigencut.compute.threads import map_blocks
from eigencut.compute.types import Sparse

Result = TypeVar("Result")

# Rarer terms add little but width.
_MAX_TERMS = 50_000
# Each block costs a pass over the terms, so it has about as many texts.
_BLOCK_TEXTS = 2**15
# Chinese and Japanese have no spaces, so each of their characters is a term.
_IDEOGRAPHS = r"\u3040-\u30ff\u3400-\u9fff"
# Nor have Thai, Lao, Burmese and Khmer, whose terms are pairs of letters.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# Longer runs of letters are addresses or encoded data, and are cut up.
_LONGEST = 40
# Models of format version 1 end a word at any combining mark.
_BROKEN_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]{{2,{_LONGEST}}}")


@dataclass(frozen=True)
class Vocabulary:
    terms: np.ndarray
    idf: np.ndarray
    whole_words: bool = True

    @classmethod
    def learn(cls, texts: pl.Series, name: str) -> "Vocabulary":
        texts, counter = texts.drop_nulls(), _counter(_terms)
        try:
            totals = _counted(texts, counter, lambda part: (part.sum(0), (part > 0).sum(0)))
            (uses, in_texts), terms = np.sum(totals, axis=0), counter.get_feature_names_out()
        except ValueError:  # there is no word at all
            uses = in_texts = terms = np.zeros(0)
        # A term in only one text cannot link it to another.
        shared = np.flatnonzero(in_texts > 1)
        shared = shared[[term not in ENGLISH_STOP_WORDS for term in terms[shared]]]
        if not len(shared):
            raise ValueError(f"No two rows of column {name!r} share a word.")
        kept = np.sort(shared[np.argsort(-uses[shared], kind="stable")[:_MAX_TERMS]])
        idf = np.log(np.float32(len(texts) + 1) / (in_texts[kept] + 1).astype(np.float32)) + 1
        return cls(terms[kept].astype(str), idf)

    def encode(self, texts: pl.Series) -> Sparse:
        split = _terms if self.whole_words else _BROKEN_WORD.findall
        weighting = TfidfTransformer(sublinear_tf=True)
        weighting.idf_ = self.idf

        def weighted(counts: Sparse) -> Sparse:
            return sparse.csr_array(weighting.transform(counts.sorted_indices(), copy=False))

        counter = _counter(split, self.terms.tolist())
        return sparse.vstack(_counted(texts.fill_null(""), counter, weighted), "csr")


def _counted(texts: pl.Series, counter: Any, of_counts: Callable[[Sparse], Result]) -> list[Result]:
    """`of_counts` of each block's texts by terms.

    No term holds a space. So Polars splits the texts there, and Python reads each distinct piece
    once, which is several times quicker than reading every text.
    """
    split = texts.to_frame().lazy().select(pl.first().str.split(" "))
    distinct = split.select(pl.first().explode().unique()).collect().to_series()
    pieces = split.cast(pl.List(pl.Enum(distinct))).collect().to_series()
    terms_of_piece = sparse.csr_array(counter.fit_transform(distinct))

    def of_block(rows: slice) -> Result:
        block = pieces[rows]
        codes = block.explode().to_physical().to_numpy().astype(np.int32)
        starts = np.append(0, block.list.len().cum_sum()).astype(np.int32)
        parts = np.ones(len(codes), np.float32), codes, starts
        return of_counts(
            sparse.csr_array(parts, (len(block), terms_of_piece.shape[0])) @ terms_of_piece
        )

    return map_blocks(of_block, len(pieces), _BLOCK_TEXTS)


def _terms(text: str) -> list[str]:
    if text.isascii():
        return _BROKEN_WORD.findall(text)
    word, pair = _patterns()
    return word.findall(text) + pair.findall(text)


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Python's \\w lacks the combining marks and joiners in which many scripts write vowels."""
    characters = map(chr, range(0x20000))
    runs = groupby(characters, lambda each: unicodedata.category(each).startswith("M"))
    marks = "".join(f"{run[0]}-{run[-1]}" for run in (list(r) for is_mark, r in runs if is_mark))
    letter = rf"[^\W{_IDEOGRAPHS}{_UNSPACED}]"
    word = rf"[{_IDEOGRAPHS}]|{letter}(?:{letter}|[{marks}\u200c\u200d]){{1,{_LONGEST - 1}}}"
    return re.compile(word), re.compile(rf"(?=((?:(?=\w)[{_UNSPACED}][{marks}]*){{2}}))")


def _counter(split: Callable[[str], list[str]], terms: list[str] | None = None) -> Any:
    return CountVectorizer(
        analyzer=lambda piece: split(piece.lower()), vocabulary=terms, dtype=np.float32
    )
