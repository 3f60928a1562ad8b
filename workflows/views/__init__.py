"""Figures of a corpus and its spaces."""
