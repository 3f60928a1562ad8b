"""Bytes: input readers, the store and its manifests."""
