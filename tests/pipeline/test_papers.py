"""The worked examples of Basili's "Geometrical models", to the printed digits."""

import numpy as np
import pandas as pd
import pytest

import semspace as ss

SHIPMENTS = [
    "Shipment of gold damaged in a fire",
    "Delivery of silver arrived in a silver truck",
    "Shipment of gold arrived in a truck",
]
SHUTTLE = ["shuttle moon car", "astronaut moon", "shuttle", "car truck", "car", "truck"]
CALLS = ["What is the time", "What is the day", "What time is the meeting", "Cancel the meeting"]


@pytest.mark.parametrize(
    ("exponent", "cosines"),
    [(0, [0.4506, 0.9934, 0.7677]), (-1, [-0.0540, 0.9910, 0.4480]), (1, [0.7736, 0.9969, 0.9150])],
)
def test_gold_silver_truck(corpus_of, exponent, cosines):
    corpus = corpus_of(SHIPMENTS)
    fitted = corpus.fit(ss.LSA(2, exponent=exponent), weighting="counts")
    usual = corpus.fit(ss.LSA(2), weighting="counts", name="usual")
    query = "gold silver truck"
    for hits in (fitted.search(query), usual.search(query, exponent=exponent)):
        np.testing.assert_allclose(hits.sort_values("id")["score"], cosines, atol=5e-5)


def test_the_shipments_decomposition(corpus_of):
    space = corpus_of(SHIPMENTS).fit(ss.LSA(3, exponent=-1), weighting="counts")
    np.testing.assert_allclose(space.model.singular_values_, [4.0989, 2.3616, 1.2737], atol=5e-5)
    silver = space.model.components_[:, space.terms.index("silver")]
    np.testing.assert_allclose(abs(silver), [0.3151, 0.6093, 0.4013], atol=5e-5)
    first = space.document_vectors[0].compute()
    np.testing.assert_allclose(abs(first), [0.4945, 0.6492, 0.5780], atol=5e-5)


def test_shuttle_and_car(corpus_of):
    model = corpus_of(SHUTTLE).fit(ss.LSA(5), weighting="counts").model
    np.testing.assert_allclose(model.singular_values_, [2.16, 1.59, 1.28, 1.00, 0.39], atol=5e-3)


@pytest.mark.parametrize("k", [2, 3, 4])
def test_call_routing(corpus_of, k):
    space = corpus_of(CALLS).fit(ss.LSA(k))
    assert space.search("when is the meeting", 1)["preview"][0] == "What time is the meeting"


@pytest.mark.parametrize(("k", "C"), [(2, 100), (3, 100), (4, 100), (4, 1)])
def test_call_routing_with_the_latent_kernel(corpus_of, k, C):
    corpus = corpus_of(pd.DataFrame({"text": CALLS, "labels": ["T1", "T2", "T3", "T4"]}))
    corpus.fit(ss.LSA(k))
    assert corpus.fit(ss.CISS(C), on="lsa").predict(["when is the meeting"]) == [["T3"]]
