"""Ingestion: one job for each dump file."""

from subground.corpus.dumps import Locations
from subground.corpus.ingestion import Ingested, ingest_found, require_dumps
from subground.corpus.settings import Ingestion
from subground.store import Runner


def ingest_dumps(run: Runner, dumps: Locations, settings: Ingestion) -> Ingested:
    """Add the dumps to the run's store. A file that fails is among the result's `failures`, and stops no other."""
    return ingest_found(run, require_dumps(dumps), settings)
