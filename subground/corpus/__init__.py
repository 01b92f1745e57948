"""Dumps in, posts and comments out."""

from subground.corpus.catalogue import Corpus, open_store
from subground.corpus.dumps import Dump, find_dumps
from subground.corpus.extract import Extract
from subground.corpus.ingestion import Ingested, ingest

__all__ = ["Corpus", "Dump", "Extract", "Ingested", "find_dumps", "ingest", "open_store"]
