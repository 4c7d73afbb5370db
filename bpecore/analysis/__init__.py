"""See, compare and audit tokenizers. Each analysis returns plain data, ready for `json.dumps`."""

from .. import _util
from .auditing import audit, unreachable_tokens
from .comparing import compare
from .curve import length_curve
from .explaining import explain
from .page import report_html
from .reporting import report

__all__ = [
    "audit",
    "compare",
    "explain",
    "length_curve",
    "report",
    "report_html",
    "unreachable_tokens",
]
_util.publish(globals())
