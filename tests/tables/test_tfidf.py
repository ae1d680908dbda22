import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from eigencut.tables import tfidf

WORDS = [
    "Tea",
    "tea,",
    "the",
    "a",
    "don't",
    "ΟΔΟΣ",
    "naïve",
    "東京都",
    "ภาษาไทย",
    "हिन्दी",
    "x" * 90,
]
GAPS = [" ", "  ", "\n", "\t", "-", "\u00a0", ""]


@pytest.mark.parametrize("seed", range(3))
def test_reading_each_piece_once_is_the_same_as_reading_every_text(seed, monkeypatch):
    monkeypatch.setattr(tfidf, "_BLOCK_TEXTS", 64)
    rng = np.random.default_rng(seed)
    texts = [
        "".join(rng.choice(WORDS) + rng.choice(GAPS) for _ in range(rng.integers(8)))
        for _ in range(300)
    ]
    whole = TfidfVectorizer(
        tokenizer=tfidf._terms,
        token_pattern=None,
        sublinear_tf=True,
        min_df=2,
        stop_words="english",
    )
    expected = whole.fit_transform(texts).toarray()
    cells = pl.Series([*texts, None])
    vocabulary = tfidf.Vocabulary.learn(cells, "body")
    assert vocabulary.terms.tolist() == whole.get_feature_names_out().tolist()
    found = vocabulary.encode(cells)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found.toarray(), np.pad(expected, [(0, 1), (0, 0)]), rtol=1e-5)


def test_the_commonest_terms_are_kept_and_ties_go_by_spelling(monkeypatch):
    monkeypatch.setattr(tfidf, "_MAX_TERMS", 2)
    texts = pl.Series(["zinc zinc tin iron", "zinc tin iron", "gold gold gold gold"])
    assert tfidf.Vocabulary.learn(texts, "body").terms.tolist() == ["iron", "zinc"]


@pytest.mark.parametrize("texts", [["the a", "of the"], ["tin", "zinc"], [None, None], ["", " "]])
def test_texts_that_share_no_word_are_refused(texts):
    with pytest.raises(ValueError, match="No two rows of column 'body' share a word"):
        tfidf.Vocabulary.learn(pl.Series(texts, dtype=pl.String), "body")
