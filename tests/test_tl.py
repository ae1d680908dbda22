import anndata
import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from eigencut import tl

X, TRUTH = make_blobs([60, 50, 40], centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
NOISE = np.random.default_rng(0).normal(size=X.shape)
GRAPH = kneighbors_graph(X, 10)


@pytest.mark.parametrize(
    ("contents", "arguments", "source"),
    [
        (
            {"obsp": {"connectivities": GRAPH}, "obsm": {"X_pca": NOISE}},
            {},
            "obsp['connectivities']",
        ),
        ({"obsp": {"mine": GRAPH}}, {"obsp": "mine", "use_weights": False}, "obsp['mine']"),
        (
            {"obsp": {"a_graph": GRAPH}, "uns": {"a": {"connectivities_key": "a_graph"}}},
            {"neighbors_key": "a"},
            "obsp['a_graph']",
        ),
        ({}, {"adjacency": GRAPH}, "adjacency"),
        ({"obsm": {"X_pca": X, "X_scVI": NOISE}}, {}, "obsm['X_pca']"),
        ({"obsm": {"X_umap": NOISE, "X_scVI": X}}, {}, "obsm['X_scVI']"),
        ({"X": X}, {}, "X"),
        ({"X": X, "obsm": {"X_pca": NOISE}}, {"use_rep": "X"}, "X"),
    ],
)
def test_the_right_input_is_clustered(contents, arguments, source):
    adata = anndata.AnnData(**{"X": NOISE} | contents)
    assert tl.spectral(adata, 3, **arguments) is None
    assert list(adata.obs["spectral"].cat.categories) == ["0", "1", "2"]
    assert adjusted_rand_score(TRUTH, adata.obs["spectral"]) == 1
    assert adata.uns["spectral"]["params"]["source"] == source


def test_a_copy_can_be_saved_and_leaves_the_original(tmp_path):
    adata = anndata.AnnData(X)
    tl.spectral(adata, 3, key_added="groups", copy=True).write_h5ad(tmp_path / "a.h5ad")
    assert adata.obs.empty
    assert adjusted_rand_score(TRUTH, anndata.read_h5ad(tmp_path / "a.h5ad").obs["groups"]) == 1


def test_restrict_to_splits_only_the_chosen_cells():
    coarse = np.where(TRUTH == 0, "T", "B")
    adata = anndata.AnnData(NOISE, obs={"type": coarse}, obsp={"connectivities": GRAPH})
    tl.spectral(adata, 2, restrict_to=("type", ["B"]))
    assert adata.obs["spectral_R"].tolist() == np.array(["T", "B,0", "B,1"])[TRUTH].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "X_a, X_b"),
        ({"use_rep": "X_c"}, "obsm has no 'X_c'. It has: X_a, X_b"),
        ({"obsp": "a", "neighbors_key": "b"}, "only one"),
        ({"use_rep": "X", "restrict_to": ("type", ["9"])}, "no category 9"),
        ({"adjacency": np.ones((5, 5))}, r"adjacency is \(5, 5\)"),
    ],
)
def test_an_unclear_request_names_the_choices(arguments, message):
    adata = anndata.AnnData(X, obs={"type": TRUTH}, obsm={"X_a": X, "X_b": X})
    with pytest.raises(ValueError, match=message):
        tl.spectral(adata, **arguments)


def test_one_category_as_a_string_is_not_split_into_its_characters():
    adata = anndata.AnnData(X, obs={"type": np.array(["0", "1", "10"])[TRUTH]})
    with pytest.raises(TypeError, match=r"\('type', \['10'\]\)"):
        tl.spectral(adata, 2, restrict_to=("type", "10"))


def test_resolution_gets_advice():
    with pytest.raises(TypeError, match=r"no resolution\. Give n_clusters"):
        tl.spectral(anndata.AnnData(X), resolution=0.5)


def test_sparse_dask_chunks():
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(np.eye(3).repeat(9, 1)[TRUTH]))
    adata = anndata.AnnData(da.from_array(counts.astype(float), chunks=(50, -1), asarray=False))
    tl.spectral(adata, 3)
    assert adjusted_rand_score(TRUTH, adata.obs["spectral"]) == 1


def test_levels_nest_from_broad_to_fine_and_can_be_saved(tmp_path):
    adata = anndata.AnnData(X)
    tl.spectral(adata, levels=3)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    counts, obs = list(adata.uns["spectral"]["params"]["levels"]), adata.obs
    assert list(obs) == ["spectral", *(f"spectral_level_{number}" for number in (1, 2, 3))]
    assert [len(obs[name].cat.categories) for name in list(obs)[1:]] == counts == sorted(counts)
    assert len(obs.drop_duplicates()) == counts[-1]
    tl.spectral(adata, 2)
    assert list(adata.obs) == ["spectral"]


def test_levels_of_some_cells_leave_the_others():
    adata = anndata.AnnData(X, obs={"type": np.where(TRUTH == 0, "T", "B")})
    tl.spectral(adata, levels=2, restrict_to=("type", ["B"]))
    for name in ("spectral_R_level_1", "spectral_R_level_2"):
        assert adata.obs[name].str[0].tolist() == adata.obs["type"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"n_clusters": 3, "levels": 2}, "chose its own count"), ({"levels": 0}, "at least 1")],
)
def test_levels_that_cannot_be_given(arguments, message):
    with pytest.raises(ValueError, match=message):
        tl.spectral(anndata.AnnData(X), **arguments)


@pytest.mark.parametrize("restrict_to", [None, ("type", ["B"])])
def test_an_outlier_has_no_category_at_any_level(restrict_to):
    adata = anndata.AnnData(np.vstack([X, [900, 900]]), obs={"type": ["B"] * 151})
    tl.spectral(adata, levels=2, outliers=True, restrict_to=restrict_to)
    assert adata.obs.iloc[-1].isna().tolist() == [False, True, True, True]
