"""The protobuf modules, and the drop-in under sentencepiece's own name in a whole process."""

import json
import pickle
import subprocess
import sys

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as theirs
from sentencepiece import sentencepiece_pb2 as their_results

from bpecore import sentencepiece as dropin
from bpecore.sentencepiece import sentencepiece_model_pb2 as ours
from bpecore.sentencepiece import sentencepiece_pb2 as our_results

STAND_IN = """
import sys
import bpecore.sentencepiece
sys.modules["sentencepiece"] = bpecore.sentencepiece
"""
TRANSFORMERS = """
import json, sys
import sentencepiece.sentencepiece_model_pb2
from transformers import AutoTokenizer, LlamaTokenizer
from transformers.tokenization_utils_sentencepiece import SentencePieceBackend

folder, texts = sys.argv[1], ["The class  is ﬁne.\\n", " 中文 🦊 1234<s>a</s> b", ""]
file = f"{folder}/tokenizer.model"
results = []
for tok in (
    AutoTokenizer.from_pretrained(folder),  # converts the file
    LlamaTokenizer.from_pretrained(folder),
    SentencePieceBackend(vocab_file=file, unk_token="<unk>", legacy=True),
    SentencePieceBackend(vocab_file=file, unk_token="<unk>", legacy=False),  # edits the message
):
    rows = [tok.encode(text) for text in texts]
    results.append([len(tok), rows, [tok.decode(row) for row in rows]])
real = "sentencepiece._sentencepiece" in sys.modules
print(json.dumps([real, type(tok.sp_model).__module__, results]))
"""


def run(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def described(message):
    fields = {
        field.name: (field.number, field.type, field.is_repeated, field.default_value)
        for field in message.fields
    }
    enums = {enum.name: {v.name: v.number for v in enum.values} for enum in message.enum_types}
    return message.full_name, fields, enums, list(map(described, message.nested_types))


@pytest.mark.parametrize(("ours", "theirs"), [(ours, theirs), (our_results, their_results)])
def test_the_messages_are_sentencepieces(ours, theirs):
    names = theirs.DESCRIPTOR.message_types_by_name
    assert set(ours.DESCRIPTOR.message_types_by_name) == set(names)
    for name in names:
        assert described(getattr(ours, name).DESCRIPTOR) == described(names[name])


def test_the_usual_edit_gives_the_same_file(train, prose):
    data = train(dropin, prose.splitlines()[:500], vocab_size=400)
    files = []
    for module in (ours, theirs):
        model = module.ModelProto.FromString(data)
        piece = module.ModelProto.SentencePiece(piece="<tool>", score=0)
        piece.type = module.ModelProto.SentencePiece.Type.USER_DEFINED
        model.pieces.append(piece)
        model.normalizer_spec.add_dummy_prefix = False
        assert model.trainer_spec.model_type == module.TrainerSpec.BPE
        files.append((model.SerializeToString(), str(model)))
    assert files[0] == files[1]
    model = ours.ModelProto.FromString(data)
    assert pickle.loads(pickle.dumps(model)) == model
    assert dropin.SentencePieceProcessor(model_proto=files[0][0]).encode("<tool>") == [400]


def test_results_are_of_the_public_classes(train):
    model = train(dropin, ["ab ab abc"], model_type="unigram", hard_vocab_limit=False)
    sp = dropin.SentencePieceProcessor(model_proto=model)
    text, several = sp.encode_as_proto("ab"), sp.nbest_encode_as_proto("ab", 2)
    assert isinstance(text, our_results.SentencePieceText)
    assert isinstance(several, our_results.NBestSentencePieceText)
    assert pickle.loads(pickle.dumps([text, several])) == [text, several]


def test_sentencepieces_pickles_load_on_the_stand_in(train, prose, tmp_path):
    model = train(sentencepiece, prose.splitlines()[:500], vocab_size=400)
    sp = sentencepiece.SentencePieceProcessor(model_proto=model, out_type=str, add_eos=True)
    normalizer = sentencepiece.SentencePieceNormalizer(rule_name="nfkc_cf")
    sp.label = "kept"
    (tmp_path / "pickle").write_bytes(pickle.dumps([sp, normalizer]))
    code = """
import json, pickle
sp, normalizer = pickle.load(open(sys.argv[1], "rb"))
text = "The \\ufb01ne class"
print(json.dumps([type(sp).__module__, sp.label, sp.encode(text), normalizer.normalize(text)]))
"""
    expected = [sp.encode("The ﬁne class"), normalizer.normalize("The ﬁne class")]
    found = json.loads(run(STAND_IN + code, tmp_path / "pickle"))
    assert found == ["bpecore.sentencepiece", "kept", *expected]

    older = dropin.SentencePieceProcessor.__new__(dropin.SentencePieceProcessor)
    older.__setstate__(model)  # all that older versions of sentencepiece store
    assert older.encode("class") == sp.encode("class", out_type=int, add_eos=False)


def test_without_protobuf_the_error_says_how_to_get_it():
    code = "import sys; sys.modules['google.protobuf'] = None" + STAND_IN
    with pytest.raises(AssertionError, match=r"ImportError: .* `pip install protobuf`"):
        run(code + "from sentencepiece import sentencepiece_model_pb2")


def test_transformers_gives_the_same_ids_on_the_stand_in(model_path, tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(model_path("llama2.model").read_bytes())
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    real, module, expected = json.loads(run(TRANSFORMERS, tmp_path))
    assert (real, module) == (True, "sentencepiece")
    assert [size for size, _, _ in expected] == [32000] * 4
    found = json.loads(run(STAND_IN + TRANSFORMERS, tmp_path))
    assert found == [False, "bpecore.sentencepiece", expected]
