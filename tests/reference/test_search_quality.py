"""The default search on the classic collections. `pytest -s` prints the figures."""

import numpy as np
from corpora import shared

import semspace as ss

BM25_OF_PEERS = {"med": 0.540, "cran": 0.310, "cisi": 0.235, "cacm": 0.371}


def test_the_fusion_beats_bm25(tmp_path):
    fused = []
    for name, least in BM25_OF_PEERS.items():
        corpus = ss.ingest(tmp_path / name, shared(f"{name}.docs.parquet"), stem=True)
        for model in (ss.BM25(), ss.LSA(), ss.PLSA()):
            corpus.fit(model)
        table = corpus.evaluate_search(
            shared(f"{name}.queries.parquet"), shared(f"{name}.qrels.tsv")
        )
        print(name, table["map"].round(3).tolist())
        fused.append(table["map"].iloc[-1])
        assert fused[-1] >= least
    assert np.mean(fused) >= 0.42
