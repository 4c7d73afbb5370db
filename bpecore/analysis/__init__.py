"""See, compare and audit tokenizers. Each analysis returns plain data, ready for `json.dumps`."""

from .. import _util
from .comparing import compare
from .curve import length_curve
from .explaining import explain
from .reporting import report, report_html
from .survey import audit, unreachable_tokens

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
