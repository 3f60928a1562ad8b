"""Classifier-induced semantic spaces."""
