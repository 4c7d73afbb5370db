"""A tokenizer as plain data, and its `.model` bytes. Internal."""

from .model import (
    Added,
    Algorithm,
    Joining,
    Kind,
    Model,
    Prefix,
    Strip,
    read_added,
    read_patterns,
    usual_markers,
)
from .step_types import Behavior, Precompiled, Replace, Split, View, plain_patterns

__all__ = [
    "Added",
    "Algorithm",
    "Behavior",
    "Joining",
    "Kind",
    "Model",
    "Precompiled",
    "Prefix",
    "Replace",
    "Split",
    "Strip",
    "View",
    "plain_patterns",
    "read_added",
    "read_patterns",
    "usual_markers",
]
