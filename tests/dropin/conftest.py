"""Runs the same call on sentencepiece and on the drop-in."""

import io
import warnings

import pytest
import sentencepiece

from bpecore import sentencepiece as dropin

sentencepiece.set_min_log_level(3)


def plain(value):
    """Make arrays and messages comparable, type included."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if hasattr(value, "SerializeToString"):
        return type(value).__name__, value.SerializeToString(), str(value)
    if hasattr(value, "dtype"):
        return value.dtype, value.tolist()
    return value


@pytest.fixture(scope="session")
def same():
    """Assert that `call` gives the same result for both libraries, and return that.

    It may raise only if the test says so: `raises` is the type of error that both must give, and
    `may_raise` is for generated input. Then the types must be equal, and that type is returned.
    """

    def check(call, ours=dropin, theirs=sentencepiece, note="", raises=None, may_raise=False):
        allowed = (ValueError, TypeError, RuntimeError, IndexError) if may_raise else raises or ()
        outcomes, errors = [], []
        for subject in (ours, theirs):
            try:
                outcomes.append(plain(call(subject)))
            except allowed as error:
                outcomes.append(type(error))
                errors.append(error)
        assert outcomes[0] == outcomes[1], (note, errors)
        assert raises is None or outcomes[0] is raises, note
        return outcomes[1]

    return check


@pytest.fixture(scope="session")
def train():
    """Train with either library and return the model's bytes."""

    def run(library, lines=None, **options):
        writer = io.BytesIO()
        source = {} if lines is None else {"sentence_iterator": iter(lines)}
        defaults = {"model_type": "bpe", "model_writer": writer, **source}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "training skipped")
            library.SentencePieceTrainer.train(**defaults | options)
        return writer.getvalue()

    return run


@pytest.fixture(scope="session")
def tableless():
    """Describe a model without its charsmaps, which the libraries lay out differently."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    def strip(data):
        model = ModelProto.FromString(data)
        for spec in (model.normalizer_spec, model.denormalizer_spec):
            if spec.precompiled_charsmap:
                spec.precompiled_charsmap = b"rules"
        pieces = [(piece.piece, repr(piece.score), piece.type) for piece in model.pieces]
        del model.pieces[:]
        return pieces, str(model)

    return strip
