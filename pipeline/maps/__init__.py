"""Flat maps of a space: self-organising maps, and layouts of a sample."""
