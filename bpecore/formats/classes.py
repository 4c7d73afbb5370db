"""What the common tokenizer classes of `transformers` take for granted.

A folder need not name its special tokens, nor even its class, which then follows from the
`model_type` in config.json. RoBERTa's tokenizer_config.json holds nothing but a length.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..model.configuration import named_class
from .reading import field


class TokenizerClass(NamedTuple):
    tokens: dict[str, str]  # the special tokens that a configuration need not name
    model_types: tuple[str, ...] = ()  # the models that get this class when none is named
    splits_as_gpt2: bool = False
    obeys_add_prefix_space: bool = True
    pads_left: bool = False
    splits_as_bert: bool = False
    mask_takes_space: bool = False  # the one on its left
    has_sentinels: bool = False  # T5's `<extra_id_0>` and so on, after a SentencePiece model
    renumbers: bool = False  # the tokens of a SentencePiece model


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": text for role, text in tokens.items()}


_END = "<|endoftext|>"
_GPT2 = _roles(unk=_END, bos=_END, eos=_END)
_LLAMA = _roles(unk="<unk>", bos="<s>", eos="</s>")
_ROBERTA = _LLAMA | _roles(cls="<s>", sep="</s>", pad="<pad>", mask="<mask>")
_BERT = _roles(unk="[UNK]", cls="[CLS]", sep="[SEP]", pad="[PAD]", mask="[MASK]")
_DEBERTA = _BERT | _roles(bos="[CLS]", eos="[SEP]")
_GEMMA = _roles(unk="<unk>", bos="<bos>", eos="<eos>", pad="<pad>", mask="<mask>")
_CLIP = _GPT2 | _roles(bos="<|startoftext|>", pad=_END)

_BERT_TYPES = "bert convbert distilbert electra ernie layoutlm megatron-bert mobilebert nomic_bert"
BERT = TokenizerClass(
    _BERT, tuple(_BERT_TYPES.split()), obeys_add_prefix_space=False, splits_as_bert=True
)
_BERT_FAMILIES = ("Bert", "ConvBert", "DistilBert", "Electra", "LayoutLM", "MobileBert")
_RENUMBERING = {
    "XLMRoberta": "xlm-roberta",
    "Camembert": "camembert",
    "MBart": "mbart",
    "MBart50": "mbart50",
    "Nllb": "nllb-moe",
    "Pegasus": "pegasus",
    "XGLM": "xglm",
}
_ANY_OTHER = TokenizerClass({}, obeys_add_prefix_space=False)

_CLASSES = {
    **{f"{family}Tokenizer": BERT for family in _BERT_FAMILIES},
    "MPNetTokenizer": BERT._replace(
        tokens=_ROBERTA | _roles(unk="[UNK]"), model_types=("mpnet",), mask_takes_space=True
    ),
    "GPT2Tokenizer": TokenizerClass(_GPT2, ("gpt2", "gpt_neo", "gptj"), splits_as_gpt2=True),
    "CodeGenTokenizer": TokenizerClass(_GPT2, splits_as_gpt2=True),
    "WhisperTokenizer": TokenizerClass(_GPT2, ("whisper",), splits_as_gpt2=True),
    "RobertaTokenizer": TokenizerClass(
        _ROBERTA, ("roberta", "bart", "longformer"), splits_as_gpt2=True
    ),
    "BartTokenizer": TokenizerClass(_ROBERTA, splits_as_gpt2=True),
    "LongformerTokenizer": TokenizerClass(_ROBERTA, splits_as_gpt2=True),
    "LEDTokenizer": TokenizerClass(_ROBERTA, splits_as_gpt2=True),
    "DebertaTokenizer": TokenizerClass(_DEBERTA, ("deberta",), splits_as_gpt2=True),
    "GPTNeoXTokenizer": TokenizerClass(_GPT2 | _roles(pad="<|padding|>"), ("gpt_neox",)),
    "Qwen2Tokenizer": TokenizerClass(_roles(unk=_END, eos=_END, pad=_END), ("qwen2", "qwen3")),
    "LlamaTokenizer": TokenizerClass(_LLAMA, pads_left=True),
    "CodeLlamaTokenizer": TokenizerClass(_LLAMA, pads_left=True),
    "GemmaTokenizer": TokenizerClass(
        _GEMMA, ("gemma", "gemma2", "gemma3"), obeys_add_prefix_space=False, pads_left=True
    ),
    "T5Tokenizer": _ANY_OTHER._replace(model_types=("t5",), has_sentinels=True),
    **{
        f"{family}Tokenizer": _ANY_OTHER._replace(model_types=(model_type,), renumbers=True)
        for family, model_type in _RENUMBERING.items()
    },
    "CLIPTokenizer": TokenizerClass(_CLIP, ("clip",), obeys_add_prefix_space=False),
}


def bert_normalizer(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the normalizer that BERT's classes build, as a tokenizer.json spells it."""
    return {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": field(config, "tokenize_chinese_chars", bool, True),
        "strip_accents": field(config, "strip_accents", bool, None),
        "lowercase": field(config, "do_lower_case", bool, True),
    }


def class_of(config: Mapping[str, Any]) -> TokenizerClass:
    return _CLASSES.get((named_class(config) or "").removesuffix("Fast"), _ANY_OTHER)


def class_name_for(model_type: object) -> str | None:
    return next((name for name, kind in _CLASSES.items() if model_type in kind.model_types), None)
