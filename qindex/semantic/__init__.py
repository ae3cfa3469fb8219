"""Sentence embeddings: the optional second channel of the `semantic` system."""
