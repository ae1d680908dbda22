"""Text as tf-idf vectors."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

# Rarer terms add little but width.
_MAX_TERMS = 50_000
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
    def learn(cls, texts: list[str], name: str) -> "Vocabulary":
        # A term in only one text cannot link it to another.
        vectorizer = _vectorizer(_terms, min_df=2, max_features=_MAX_TERMS, stop_words="english")
        try:
            vectorizer.fit(texts)
        except ValueError:
            raise ValueError(f"No two rows of column {name!r} share a word.") from None
        return cls(vectorizer.get_feature_names_out().astype(str), vectorizer.idf_)

    def encode(self, texts: list[str]) -> Any:
        split = _terms if self.whole_words else _BROKEN_WORD.findall
        vectorizer = _vectorizer(split, vocabulary=self.terms.tolist())
        vectorizer.idf_ = self.idf
        return sparse.csr_array(vectorizer.transform(texts))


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


def _vectorizer(split: Callable[[str], list[str]], **options: Any) -> Any:
    return TfidfVectorizer(
        tokenizer=split, token_pattern=None, sublinear_tf=True, dtype=np.float32, **options
    )
