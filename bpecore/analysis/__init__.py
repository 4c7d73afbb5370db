"""See, compare and audit tokenizers. Each analysis returns plain data, ready for `json.dumps`."""

from .. import _util
from ._audit import audit, unreachable_tokens
from ._compare import compare
from ._curve import length_curve
from ._explain import explain
from ._page import report_html
from ._report import report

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
