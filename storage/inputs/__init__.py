"""Readers that turn users' files into batches of documents."""
