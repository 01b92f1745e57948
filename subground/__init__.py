"""From Reddit dumps to two finished studies.

The public names load on first use, so importing the package loads neither torch nor Prefect.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subground.corpus import ingest, open_store
    from subground.errors import SubgroundError
    from subground.lm.scorer import Scorer
    from subground.models.fact_filter import fact_probability
    from subground.solar.predict import predict
    from subground.solar.verdicts import parse_verdict

__all__ = ["Scorer", "SubgroundError", "fact_probability", "ingest", "open_store", "parse_verdict", "predict"]

DEFAULT_STORE = "subground-store"

_HOMES = {
    "Scorer": "subground.lm.scorer",
    "SubgroundError": "subground.errors",
    "fact_probability": "subground.models.fact_filter",
    "ingest": "subground.corpus",
    "open_store": "subground.corpus",
    "parse_verdict": "subground.solar.verdicts",
    "predict": "subground.solar.predict",
}

# Nothing phones home. The libraries read these when they are imported, so they are set before any of them is.
for _name, _value in {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'subground' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
