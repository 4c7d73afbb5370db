"""The names that llama.cpp gives to keys and to pre-tokenizers.

A GGUF file holds no pattern. It names one that is built into llama.cpp, in src/llama-vocab.cpp.
"""

from __future__ import annotations

from typing import NamedTuple

from ...model.known_patterns import EACH_DIGIT, NAMED, PATTERNS, patterns_of

PREFIX = "tokenizer.ggml."
CHAT_TEMPLATE = "tokenizer.chat_template"  # other templates add a dot and their name
DEFAULT_TEMPLATE = "default"

# The keys that hold ids, by the configuration's keys. The spelling of "seperator" is llama.cpp's.
ROLES = {
    "bos_token": "bos_token_id",
    "eos_token": "eos_token_id",
    "unk_token": "unknown_token_id",
    "pad_token": "padding_token_id",
    "sep_token": "seperator_token_id",
    "mask_token": "mask_token_id",
    "eot_token": "eot_token_id",
    "eom_token": "eom_token_id",
}


class PreTokenizer(NamedTuple):
    patterns: tuple[str, ...]
    whole_words: bool = False
    adds_bos: bool = False  # unless the file says otherwise


_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_FALCON = (r"[\p{P}$+<=>^~|`]+", PATTERNS["gpt2"], "[0-9][0-9][0-9]")
_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-\ud7ff]+", EACH_DIGIT)
_QWEN2_WITHOUT_NEWLINES = patterns_of("qwen2+no-newlines") or ()

# An export takes the first name that fits.
_NAMES = {
    PreTokenizer(NAMED["gpt2"]): (
        "gpt-2 phi-2 mpt olmo jais roberta-bpe modern-bert exaone4 gigachat mellum trillion "
        "granite-docling a.x-4.0 jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code"
    ),
    PreTokenizer(NAMED["digits-gpt2"]): (
        "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2"
    ),
    PreTokenizer(NAMED["llama3"], whole_words=True, adds_bos=True): (
        "llama-bpe llama3 llama-v3 falcon3 falcon-h1 lfm2 midm-2.0 jina-v5-nano"
    ),
    PreTokenizer(NAMED["llama3"]): "dbrx smaug-bpe chatglm-bpe",
    PreTokenizer(NAMED["llama3"], whole_words=True): "glm4 glm5",
    PreTokenizer(NAMED["qwen2"]): (
        "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez kormo solar-open grok-2 bailingmoe "
        "bailingmoe2 llada-moe"
    ),
    PreTokenizer(NAMED["qwen3.5"]): "qwen35",
    PreTokenizer(NAMED["o200k"]): "gpt-4o llama4 minimax-m2 kanana2",
    PreTokenizer(NAMED["tekken"], whole_words=True, adds_bos=True): "tekken pixtral",
    PreTokenizer(NAMED["deepseek"]): "deepseek-v3 hunyuan-dense joyai-llm",
    PreTokenizer(NAMED["kimi"]): "kimi-k2",
    PreTokenizer(_QWEN2_WITHOUT_NEWLINES): "seed-coder",
    PreTokenizer(_FALCON): "falcon",
    PreTokenizer(_DEEPSEEK_CODER): "deepseek-coder",
    PreTokenizer((_BLOOM,)): "bloom poro-chat gpt3-finnish",
    PreTokenizer((_BLOOM, EACH_DIGIT)): "viking",
}
PRE_TOKENIZERS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def padding(i: int) -> bytes:
    """Return what llama.cpp's converter writes at an id that has no token."""
    return b"[PAD%d]" % i
