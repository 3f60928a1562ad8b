"""Sharded matrices, with their terms and weights."""
