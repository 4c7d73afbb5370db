"""Plumbing that knows nothing of tokenizers. Internal."""
