"""The package's own exceptions. Like every other bad value, they are `ValueError`s."""


class ModelError(ValueError):
    """A model file is damaged or unsupported, or a format cannot express a model."""


class CorpusError(ValueError):
    """A corpus cannot be read as text, or holds none."""
