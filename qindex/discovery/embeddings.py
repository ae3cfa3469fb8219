"""Give calls their sentence embeddings, for discovery under a system that has an encoder."""

from collections.abc import Sequence
from dataclasses import replace

from qindex.calls import Call
from qindex.corpus import Corpus
from qindex.index import Index
from qindex.semantic.embedder import Embedder
from qindex.settings import Settings


def with_embeddings(corpus: Corpus, settings: Settings, source: Sequence[Call] | Index) -> Corpus:
    """`source` is the corpus's masked calls, or an index that stores them.

    An index's own embeddings are reused if it has the same encoder.
    """
    if not settings.encoder:
        return replace(corpus, embeddings=None)
    embedder = Embedder.load(settings.encoder)
    if isinstance(source, Index):
        if source.model.embedder and source.model.embedder.is_same(embedder):
            reader = source.searcher().reader
            stored = reader.call_labels(reader.rows_of(corpus.ids))
            return replace(corpus, embeddings=stored.embeddings)
        source = list(source.calls(corpus.ids))
    return replace(corpus, embeddings=embedder.embed(source, corpus.transcripts))
