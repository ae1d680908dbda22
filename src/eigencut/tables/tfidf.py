"""Text as tf-idf vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

# Rarer terms add little but width.
_MAX_TERMS = 50_000
# Chinese and Japanese have no spaces, so each of their characters is a term.
_IDEOGRAPHS = r"\u3040-\u30ff\u3400-\u9fff"
# Runs of more than 40 letters are addresses or encoded data, and are cut up.
_TERM = rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]{{2,40}}"


@dataclass(frozen=True)
class Vocabulary:
    terms: np.ndarray
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: list[str], name: str) -> "Vocabulary":
        # A term in only one text cannot link it to another.
        vectorizer = _vectorizer(min_df=2, max_features=_MAX_TERMS, stop_words="english")
        try:
            vectorizer.fit(texts)
        except ValueError:
            raise ValueError(f"No two rows of column {name!r} share a word.") from None
        return cls(vectorizer.get_feature_names_out().astype(str), vectorizer.idf_)

    def encode(self, texts: list[str]) -> Any:
        vectorizer = _vectorizer(vocabulary=self.terms.tolist())
        vectorizer.idf_ = self.idf
        return sparse.csr_array(vectorizer.transform(texts))


def _vectorizer(**options: Any) -> Any:
    return TfidfVectorizer(token_pattern=_TERM, sublinear_tf=True, dtype=np.float32, **options)
