"""Rieger's fuzzy linguistics: the α and δ abstractions."""
