"""Search across spaces: fusion, feedback, evaluation and near-duplicates."""
