"""What the common tokenizer classes of `transformers` take for granted.

A folder need not name its special tokens, nor even its class, which then follows from the
`model_type` in config.json. RoBERTa's tokenizer_config.json holds nothing but a length. And every
class but the plain one builds its own steps, whatever tokenizer.json says.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...model import Behavior, Kind, Model, Replace, Split
from ...model.configuration import named_class
from ...model.known_patterns import PATTERNS, scanner_for
from ...model.step_types import Normalizer, Pattern
from ..reading import field
from .steps import BERT_SPLIT, read_normalizer


class _Steps(NamedTuple):
    split: str | tuple[Pattern, ...]  # a scanner's name, if it has one
    normalizers: tuple[Normalizer, ...] = ()
    word_suffix: str = ""


class TokenizerClass(NamedTuple):
    tokens: dict[str, str]  # the special tokens that a configuration need not name
    model_types: str = ""  # of the models that get this class when none is named
    steps: _Steps | None = None  # what it builds, if that is known
    obeys_add_prefix_space: bool = False
    pads_left: bool = False
    mask_takes_space: bool = False  # the one on its left
    has_sentinels: bool = False  # T5's `<extra_id_0>` and so on, after a SentencePiece model
    renumbers: bool = False  # the tokens of a SentencePiece model


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": text for role, text in tokens.items()}


_END = "<|endoftext|>"
_GPT2 = _roles(unk=_END, bos=_END, eos=_END)
_LLAMA = _roles(unk="<unk>", bos="<s>", eos="</s>")
_T5 = _roles(unk="<unk>", eos="</s>", pad="<pad>")
_MBART50 = _T5 | _roles(cls="<s>", sep="</s>", mask="<mask>")
_ROBERTA = _LLAMA | _MBART50
_BERT = _roles(unk="[UNK]", cls="[CLS]", sep="[SEP]", pad="[PAD]", mask="[MASK]")
_DEBERTA = _BERT | _roles(bos="[CLS]", eos="[SEP]")

_CLIP_WORDS = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
GPT2_STEPS = _Steps("gpt2")
BERT_STEPS = _Steps((BERT_SPLIT,))  # the configuration gives the normalizers
BERT_PREFIX, BERT_LONGEST_WORD = "##", 100
_GEMMA_STEPS = _Steps("none")
_CLIP_STEPS = _Steps(
    (Split(_CLIP_WORDS, Behavior.REMOVED, invert=True), PATTERNS["gpt2"]),
    ("NFC", Replace(r"\s+", " "), "Lowercase"),
    "</w>",
)


def _byte_level(
    tokens: dict[str, str], model_types: str = "", steps: _Steps = GPT2_STEPS
) -> TokenizerClass:
    return TokenizerClass(tokens, model_types, steps, obeys_add_prefix_space=True)


BERT = TokenizerClass(
    _BERT,
    "bert convbert distilbert electra ernie layoutlm megatron-bert mobilebert nomic_bert",
    BERT_STEPS,
)
# By name, without "Tokenizer" or "TokenizerFast"
_CLASSES = {
    **dict.fromkeys(("Bert", "ConvBert", "DistilBert", "Electra", "LayoutLM", "MobileBert"), BERT),
    "MPNet": TokenizerClass(
        _ROBERTA | _roles(unk="[UNK]"), "mpnet", BERT_STEPS, mask_takes_space=True
    ),
    "GPT2": _byte_level(_GPT2, "gpt2 gpt_neo gptj"),
    "CodeGen": _byte_level(_GPT2),
    "Whisper": _byte_level(_GPT2, "whisper"),
    "Roberta": _byte_level(_ROBERTA, "roberta bart longformer"),
    **dict.fromkeys(("Bart", "Longformer", "LED"), _byte_level(_ROBERTA)),
    "Deberta": _byte_level(_DEBERTA, "deberta"),
    "DebertaV2": TokenizerClass(_DEBERTA, "deberta-v2"),
    "Albert": TokenizerClass(_DEBERTA | _roles(unk="<unk>", pad="<pad>"), "albert"),
    "GPTNeoX": _byte_level(_GPT2 | _roles(pad="<|padding|>"), "gpt_neox", _Steps("gpt2", ("NFC",))),
    "Qwen2": _byte_level(
        _roles(unk=_END, eos=_END, pad=_END), "qwen2 qwen3", _Steps("qwen2", ("NFC",))
    ),
    "Qwen3_5": TokenizerClass({}, steps=_Steps("qwen3.5", ("NFC",))),
    "CLIP": TokenizerClass(_GPT2 | _roles(bos="<|startoftext|>", pad=_END), "clip", _CLIP_STEPS),
    "Llama": TokenizerClass(_LLAMA, obeys_add_prefix_space=True, pads_left=True),
    "CodeLlama": TokenizerClass(_LLAMA, obeys_add_prefix_space=True, pads_left=True),
    "Gemma": TokenizerClass(
        _roles(unk="<unk>", bos="<bos>", eos="<eos>", pad="<pad>", mask="<mask>"),
        "gemma gemma2 gemma3",
        _GEMMA_STEPS,
        pads_left=True,
    ),
    "T5": TokenizerClass(_T5, "t5", has_sentinels=True),
    "XLMRoberta": TokenizerClass(_ROBERTA, "xlm-roberta", renumbers=True),
    "Camembert": TokenizerClass(_ROBERTA, "camembert", renumbers=True),
    "MBart": TokenizerClass(_ROBERTA, "mbart", renumbers=True),
    "MBart50": TokenizerClass(_MBART50, "mbart50", renumbers=True),
    "Nllb": TokenizerClass(_ROBERTA, "nllb-moe", renumbers=True),
    "Pegasus": TokenizerClass(_T5 | _roles(mask="<mask_2>"), "pegasus", renumbers=True),
    "XGLM": TokenizerClass(_LLAMA | _T5 | _roles(cls="<s>", sep="</s>"), "xglm", renumbers=True),
}
_UNKNOWN = TokenizerClass({})
# For these values of config.json's `model_type`, transformers 5 overrules `tokenizer_class`.
FORCED = {"qwen2": "Qwen2Tokenizer"} | dict.fromkeys(
    ("qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text"), "Qwen3_5Tokenizer"
)


def class_of(config: Mapping[str, Any]) -> TokenizerClass:
    name = (named_class(config) or "").removesuffix("Fast")
    return _CLASSES.get(name.removesuffix("Tokenizer"), _UNKNOWN)


def name_for(model_type: object) -> str | None:
    """Name the class that a language model gets when its folder names none."""
    names = (name for name, kind in _CLASSES.items() if model_type in kind.model_types.split())
    return next((f"{name}Tokenizer" for name in names), None)


def bert_normalizer(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the normalizer that BERT's classes build, as a tokenizer.json spells it."""
    return {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": field(config, "tokenize_chinese_chars", bool, True),
        "strip_accents": field(config, "strip_accents", bool, None),
        "lowercase": field(config, "do_lower_case", bool, True),
    }


def builds_steps_of(model: Model, config: Mapping[str, Any]) -> bool:
    """Tell whether the class that `config` names is known to build the steps that `model` has."""
    built = class_of(config).steps
    split = scanner_for(model.patterns) or tuple(model.patterns)
    steps = _Steps(split, tuple(model.normalizers), model.word_suffix)
    if built == BERT_STEPS:
        normalizers = tuple(read_normalizer(bert_normalizer(config)))
        wordpiece = (model.algorithm, model.subword_prefix, model.longest_word)
        is_usual = wordpiece == ("wordpiece", BERT_PREFIX, BERT_LONGEST_WORD)
        return is_usual and steps == BERT_STEPS._replace(normalizers=normalizers)
    if steps != built or model.merges is None or model.whole_words or model.subword_prefix:
        return False
    if built == _GEMMA_STEPS:
        only_escapes = model.option("escape_whitespaces") and not model.option("add_dummy_prefix")
        return bool(model.mode == "codepoint" and only_escapes and model.option("byte_fallback"))
    has_other_prefix = model.prefix and split != "gpt2"
    return model.mode == "byte" and Kind.UNKNOWN not in model.kinds and not has_other_prefix
