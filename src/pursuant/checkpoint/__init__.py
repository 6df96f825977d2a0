"""OpenCheckpoint 0.1: read, check, show, compare, compact, fork and sign a checkpoint.

Every function takes a document as bytes, JSON text or a dict. None of them touches the network,
a database or the clock. The types of a checkpoint's parts are in `pursuant.checkpoint.model`.
"""

from pursuant.checkpoint.changes import Change, diff
from pursuant.checkpoint.derive import compact, fork
from pursuant.checkpoint.findings import Finding, InvalidCheckpoint, Report
from pursuant.checkpoint.ijson import dumps
from pursuant.checkpoint.model import Checkpoint
from pursuant.checkpoint.signing import generate_keys, sign, verify
from pursuant.checkpoint.validation import load, validate
from pursuant.checkpoint.views import brief, show

__all__ = [
    "Change",
    "Checkpoint",
    "Finding",
    "InvalidCheckpoint",
    "Report",
    "brief",
    "compact",
    "diff",
    "dumps",
    "fork",
    "generate_keys",
    "load",
    "show",
    "sign",
    "validate",
    "verify",
]
