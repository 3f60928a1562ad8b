import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from corpora import THEMES, themed
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import normalize

import semspace as ss
from semspace.pipeline.execution.resources import current
from semspace.pipeline.maps import kohonen
from semspace.pipeline.maps.layout import lay_out


def trained(points, size, radius=0.7, n_blocks=4):
    blocks = np.array_split(points.astype(np.float32), n_blocks)
    return kohonen.train(np.asarray, blocks, len(points), size, radius, 1, 0, current())


def cells(size):
    return np.column_stack(np.divmod(np.arange(size**2), size))


def nearest_nodes(som, vectors):
    return cdist(vectors, som.weights.reshape(som.size**2, -1)).argmin(axis=1)


def nodes_of(frame, som):
    return (frame["row"] * som.size + frame["column"]).to_numpy()


def test_matches_and_errors_are_as_defined(monkeypatch):
    monkeypatch.setattr(kohonen, "CELLS_AT_ONCE", 1000)
    rng = np.random.default_rng(0)
    weights = rng.normal(1000, 1, (6, 6, 5)).astype(np.float32)
    points = rng.normal(1000, 1, (300, 5)).astype(np.float32)
    distances = cdist(points, weights.reshape(36, 5))
    first, second = distances.argsort(axis=1).T[:2]
    matches = kohonen.match(np.insert(points, 7, 0, axis=0), weights, with_seconds=True)
    assert matches.nodes.tolist() == np.insert(first, 7, -1).tolist()
    n_apart = (np.linalg.norm(cells(6)[first] - cells(6)[second], axis=1) > 1.5).sum()
    expected = [300, distances.min(axis=1).sum(), n_apart]
    np.testing.assert_allclose(kohonen.errors(matches, 6), expected, rtol=1e-4)


def test_an_update_is_the_mean_under_a_gaussian():
    rng = np.random.default_rng(1)
    points, nodes, totals = rng.normal(size=(40, 3)), rng.integers(49, size=40), np.zeros((49, 4))
    np.add.at(totals, nodes, np.column_stack([points, np.ones(40)]))
    pull = np.exp(-cdist(cells(7), cells(7)[nodes], "sqeuclidean") / (2 * 1.3**2))
    means = kohonen.smoothed_means(totals.reshape(7, 7, 4), 1.3 / 7, 7).reshape(49, 3)
    np.testing.assert_allclose(means, pull @ points / pull.sum(axis=1, keepdims=True), atol=1e-6)


def test_the_u_matrix_is_the_mean_distance_to_adjoining_nodes():
    weights = np.random.default_rng(2).normal(size=(25, 3))
    adjoins = cdist(cells(5), cells(5)) == 1
    expected = (cdist(weights, weights) * adjoins).sum(axis=1) / adjoins.sum(axis=1)
    np.testing.assert_allclose(kohonen.u_matrix(weights.reshape(5, 5, 3)).ravel(), expected)


def test_a_million_points_unfold_without_a_points_by_nodes_array():
    points = np.random.default_rng(3).random((1_000_000, 2), np.float32)
    tracemalloc.start()
    with ss.resources(workers=2):
        weights = trained(points, 100, n_blocks=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # one block by the nodes would be 20 GB
    n, distance, n_apart = kohonen.errors(kohonen.match(points[:5000], weights, True), 100)
    assert distance / n < 1.1 * 0.003826  # the mean distance to the centre of a cell of side 0.01
    assert n_apart / n < 0.02


def test_a_map_is_stored_with_its_errors_and_its_documents(built):
    built.fit_som("lsa", 8)
    space = ss.open(built.store.root).spaces["lsa"]
    som, points = space.som, normalize(space.document_vectors.compute())
    nodes, placed = nearest_nodes(som, points), som.assignments()
    distances = np.linalg.norm(points - som.weights.reshape(64, -1)[nodes], axis=1)
    assert som.quantisation_error == pytest.approx(distances.mean(), rel=1e-4)
    assert nodes_of(placed, som).tolist() == nodes.tolist()
    assert som.hits().ravel().tolist() == np.bincount(nodes, minlength=64).tolist()
    assert som.hits({"split": "test"}).sum() == 60
    pd.testing.assert_frame_equal(som.place(themed()["text"]), placed.drop(columns="id"))
    assert som.locate(["d200", "d3"]).values.tolist() == placed.loc[[200, 3]].values.tolist()
    here = placed[nodes == nodes[0]].assign(distance=distances[nodes == nodes[0]])
    listed = som.documents(*divmod(nodes[0], 8), n=240)
    assert listed["id"].tolist() == here.sort_values("distance")["id"].tolist()
    assert (placed["region"].str[:3] == themed()["labels"]).mean() > 0.95
    assert som.place(["unheard"]).fillna("none").values.tolist() == [[-1, -1, "none"]]
    assert built.verify()


def test_regions_are_classes_and_their_borders_are_doubtful(built):
    space = built.fit(ss.CISS())
    som = built.fit_som(size=20)
    numbers, confidence, names = som.regions()
    assert (som.geometry.name, names) == ("ciss", sorted(THEMES))
    nodes = nearest_nodes(som, space.document_vectors.compute() - space.model.intercept_)
    assert np.array(names)[numbers.ravel()[nodes]].tolist() == themed()["labels"].tolist()
    at_border = numbers[1:] != numbers[:-1]
    assert confidence[1:][at_border].mean() < confidence[1:][~at_border].mean() - 0.1


def test_new_and_replaced_documents_stay_right_until_a_refit(built, store):
    before = built.fit_som("lsa", 8).weights
    later = themed(60, seed=1).assign(id=[f"d{n}" for n in range(210, 270)])
    later.loc[59, "text"] = "unheard"
    corpus = ss.ingest(store, later)
    space = corpus.spaces["lsa"]
    som, placed = space.som, space.som.assignments()
    np.testing.assert_array_equal(som.weights, before)
    assert placed["id"].tolist() == corpus.documents()["id"].tolist()
    expected = nearest_nodes(som, normalize(space.document_vectors.compute()[:-1]))
    assert nodes_of(placed[:-1], som).tolist() == expected.tolist()
    assert som.hits().sum() == 269
    listed = [id_ for row, column in cells(8) for id_ in som.documents(row, column, 300)["id"]]
    assert sorted(listed) == sorted(placed["id"][:-1])
    shutil.copytree(store, copy := store.with_name("compacted"))
    ss.gc(copy, keep_days=0)
    pd.testing.assert_frame_equal(ss.open(copy).spaces["lsa"].som.assignments(), placed)
    assert corpus.fit_som("lsa", 8).hits().sum() == 269  # trained with rows masked
    with pytest.raises(ss.SemspaceError, match="a refit drops it"):
        _ = corpus.fit(ss.LSA(5)).som


def test_workers_do_not_change_the_map(built, scheduler):
    maps = []
    for resources in ({"workers": 1}, {"workers": 4}, {"scheduler": scheduler}):
        with ss.resources(**resources):
            som = built.fit_som("lsa", 6)
            maps.append((som.weights.tolist(), som.hits().tolist()))
    assert maps[0] == maps[1] == maps[2]


def test_the_commands(run, built, store):
    assert "semspace som" in run("node", store, 0, 0).stderr
    assert json.loads(run("som", store, "--size", 5, "--json").stdout)["documents"] == 240
    listed = json.loads(run("node", store, 0, 4, "-n", 240, "--json").stdout)
    assert len(listed) == ss.open(store).spaces["lsa"].som.hits()[0, 4] > 0
    built.fit(ss.BM25())
    for mistake, message in [
        (("node", store, 5, 0), "0 to 4"),
        (("som", store, "--size", 1), "from 2 up"),
        (("som", store, "--space", "bm25"), "no vectors"),
        (("som", store, "--size", 5000, "--memory", "1GB"), "lower --size"),
    ]:
        result = run(*mistake)
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_layout_keeps_neighbours_better_than_the_principal_plane():
    rng = np.random.default_rng(4)
    groups = rng.integers(30, size=900)
    points = normalize(rng.normal(size=(30, 40))[groups] + rng.normal(0, 0.6, (900, 40)))
    places = lay_out(points.astype(np.float32))
    flat = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0][:, :2]
    assert trustworthiness(points, places) > max(trustworthiness(points, flat) + 0.05, 0.97)
    assert (groups[cdist(places, places).argsort(axis=1)[:, 1]] == groups).mean() > 0.97
