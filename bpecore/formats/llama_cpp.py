"""What llama.cpp knows by name: the keys of a file, pre-tokenizers, and some special tokens.

A GGUF file holds no split pattern. It names one that is built into llama.cpp, whose regex engine
lacks some classes, so a few only come close to the originals. The tables follow what llama.cpp
does, in src/llama-vocab.cpp and src/unicode.cpp.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from ..errors import ModelError
from ..model import Behavior, Replace, Split
from ..model.alphabet import BYTE_TOKENS
from ..model.known_patterns import EACH_DIGIT, LEAD, NAMED, OTHER, PATTERNS, WHITESPACE, patterns_of
from ..model.step_types import Normalizer, Pattern

PREFIX = "tokenizer.ggml."
CHAT_TEMPLATE = "tokenizer.chat_template"  # other templates add a dot and their name
# llama.cpp always has an EOS. For a model with none, a file names the byte 0xFF, which no text has.
NO_EOS = {"byte": b"\xff", "codepoint": BYTE_TOKENS[0xFF]}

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


def padding(i: int) -> bytes:
    """Return what llama.cpp's converter writes at an id that has no token."""
    return b"[PAD%d]" % i


# ---- Pre-tokenizers ----


class PreTokenizer(NamedTuple):
    patterns: tuple[Pattern, ...]
    whole_words: bool = False
    adds_bos: bool = False  # unless the file says otherwise
    normalizers: tuple[Normalizer, ...] = ()


LINES = r"[^\n]+|\n+"
_CONTRACTION = "(?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL])"
_THREE_DIGITS = r"\p{N}{1,3}"
_THOUSANDS = Split(r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))", Behavior.MERGED_WITH_PREVIOUS)

# llama.cpp knows the case of ASCII letters at most.
_ANY_CASE = rf"{LEAD}[\p{{L}}\p{{M}}]+{_CONTRACTION}?"
_NOT_LOWER = r"[^a-z\p{N}\p{P}\p{S}\p{Z}\p{C}]"
_NOT_UPPER = r"[^A-Z\p{N}\p{P}\p{S}\p{Z}\p{C}]"
_ASCII_CASE = rf"{LEAD}(?:{_NOT_LOWER}*{_NOT_UPPER}+|{_NOT_LOWER}+{_NOT_UPPER}*)"


def _like_o200k(words: str, digits: str) -> str:
    return rf"{words}|{digits}|{OTHER}[\r\n/]*|{WHITESPACE}"


def _like_llama3(letters: str, digits: str, space: str = WHITESPACE) -> str:
    return rf"{_CONTRACTION}|{LEAD}{letters}|{digits}|{OTHER}[\r\n]*|{space}"


def _changed(name: str) -> tuple[str, ...]:
    return patterns_of(name) or ()


_GPT_4O = (_like_o200k(f"{_ASCII_CASE}{_CONTRACTION}?", _THREE_DIGITS),)
_TEKKEN = (_like_o200k(_ASCII_CASE, EACH_DIGIT),)
_TEKKEN_NUM3 = (_like_o200k(_ASCII_CASE, r"\p{N}+"), _THOUSANDS)
_TINY_AYA = (_THOUSANDS, _like_o200k(_ANY_CASE, _THREE_DIGITS))
_YOUTU = (
    r"[\uac00-\ud7a3\u3131-\u318e]+"
    r"|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f\ufe30-\ufe4f]+"
    r"|[\u3105-\u312f]+|[\u4e00-\u9fa5\u3040-\u30ff]+",
    _like_o200k(_ANY_CASE, EACH_DIGIT),
)
_HAN = (
    r"\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ebef"
    r"\U0002f800-\U0002fa1f"
)
_KIMI = (
    rf"[{_HAN}]+|{LEAD}[^\P{{L}}{_HAN}]+{_CONTRACTION}?|{_THREE_DIGITS}|{OTHER}[\r\n]*|{WHITESPACE}",
)
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_FALCON = (r"[\p{P}$+<=>^~|`]+", PATTERNS["gpt2"], "[0-9][0-9][0-9]")
_DEEPSEEK_CJK = r"(?:(?!\s)[\u0800-\u9fa5\uac00-\ud7ff])+"
_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_CJK, EACH_DIGIT)
_DEEPSEEK_LLM = (
    r"[\r\n]",
    # The letters that have case, without some rare ranges
    r"\s?(?:(?![\u0560-\u0588\u10c7-\u10ff\u1c80-\u1c8a\u2d00-\u2d2d\ua790-\uab6d"
    r"\U00010570-\U000105bc\U00010d50-\U00010d85\U00016e40-\U0001df96])"
    r"[\p{Lu}\p{Ll}\p{Lt}\u0295])+",
    r"\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+",
    r"\s+\Z",
    _DEEPSEEK_CJK,
    r"\p{N}+",
)
_DIGITS, _KANA_AND_HAN, _DEEPSEEK_WORDS = NAMED["deepseek"]
_FLINT = (_DIGITS, _KANA_AND_HAN, rf"{_ANY_CASE}| ?[\p{{P}}\p{{S}}]+[\r\n]*|{WHITESPACE}")
_SPARK = (
    _DIGITS,
    _KANA_AND_HAN,
    _DEEPSEEK_WORDS.replace(r"[\r\n]*|\s*[\r\n]+", r"|[\r\n]"),
    EACH_DIGIT,
)
_AFMOE = (
    _THOUSANDS,
    r"[\u0e40-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2f00-\u2fdf\u3040-\u30ff\u3400-\u4dbf"
    r"\u4e00-\ufaff\uff65-\uff9f]+",
    _DEEPSEEK_WORDS,
)
_HALVING_SPACES = "".join(rf"\s{{{2**n}}}(?!\S)|" for n in range(9, 1, -1))
_JAIS_2 = (
    _like_llama3(r"\p{L}+", _THREE_DIGITS, rf"\s*[\r\n]+|{_HALVING_SPACES}\s{{1,2}}(?!\S)|\s"),
)
_EXAONE_MOE = (
    rf"{_CONTRACTION}|{LEAD}\p{{L}}\p{{M}}*(?: ?\p{{L}}\p{{M}}*)*"
    rf"|\p{{N}}|{OTHER}[\r\n/]?|{WHITESPACE}",
)
_CHAMELEON = (
    "<sentinel:[0-9]+>",
    "IMGIMG[A-I]{1,4}Z",
    r"[\t\n]|    |  ",
    EACH_DIGIT,
    r"[\p{P}!-/:-@\[-`{-~]",
    PATTERNS["gpt2"],
)
_K2_HORIZON = (_like_llama3(r"[\p{L}\p{M}\u200c\u200d]+", _THREE_DIGITS),)
_SUPERBPE = (r"\p{N}+", "(?=([0-9]{3})+(?![0-9]))")
_ZONOS = (r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",)
_WITHOUT_NON_JOINERS = (Replace(r"\[\u200c", "["), Replace(r"<\u200c", "<"))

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
        "bailingmoe2 llada-moe f2llmv2 domyn-edge"
    ),
    PreTokenizer(NAMED["qwen3.5"]): "qwen35",
    PreTokenizer(NAMED["deepseek"]): "deepseek-v3 hunyuan-dense joyai-llm hy_v4",
    PreTokenizer(_changed("qwen2+no-newlines")): "seed-coder",
    PreTokenizer(_changed("qwen2+no-contractions")): "ufakzeka",
    PreTokenizer((LINES, PATTERNS["qwen2"])): "laguna",
    PreTokenizer((_THREE_DIGITS, *_changed("llama3+digits=any")), whole_words=True): "minicpm5",
    PreTokenizer(_GPT_4O): "gpt-4o llama4 minimax-m2 kanana2 talkie",
    PreTokenizer(_GPT_4O, whole_words=True): "granite-embed-multi-97m inkling2",
    PreTokenizer(_TEKKEN, whole_words=True, adds_bos=True): "tekken pixtral",
    PreTokenizer(_TEKKEN_NUM3, whole_words=True, adds_bos=True): "tekken-num3",
    PreTokenizer(
        _TEKKEN, whole_words=True, adds_bos=True, normalizers=_WITHOUT_NON_JOINERS
    ): "nemotron-3.5-embed",
    PreTokenizer(_TINY_AYA): "tiny_aya cohere2moe",
    PreTokenizer(_YOUTU, whole_words=True): "youtu",
    PreTokenizer(_KIMI): "kimi-k2",
    PreTokenizer(_FALCON): "falcon",
    PreTokenizer(_DEEPSEEK_CODER): "deepseek-coder",
    PreTokenizer(_DEEPSEEK_LLM): "deepseek-llm",
    PreTokenizer((_BLOOM,)): "bloom poro-chat gpt3-finnish",
    PreTokenizer((_BLOOM, EACH_DIGIT)): "viking",
    PreTokenizer(_FLINT): "flint",
    PreTokenizer(_SPARK): "spark2_5",
    PreTokenizer(_AFMOE): "afmoe",
    PreTokenizer(_JAIS_2): "jais-2",
    PreTokenizer(_EXAONE_MOE): "exaone-moe",
    PreTokenizer(_CHAMELEON, adds_bos=True): "chameleon",
    PreTokenizer(_K2_HORIZON): "k2-horizon",
    PreTokenizer(_SUPERBPE): "superbpe",
    PreTokenizer(_ZONOS): "zonos3",
}
PRE_TOKENIZERS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# These merge characters and not bytes, within `LINES`. Each says whether it adds BOS.
OF_CHARACTERS = {
    "gemma4": True,
    "granite-embed-multi-311m": True,
    "sarvam-moe": False,
    "domyn-small": False,
}


# ---- Special and added tokens ----

# llama.cpp makes a special token of each of these, whatever type the file gives it.
_ENDS_OF_GENERATION = (
    "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> "
    "<|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> "
    "<eos> <turn|> <|tool_response> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|> "
    "<|channel|> <|message|> <|start|> <|constrain|>"
)
# It does so with these too, unless the file gives the role an id under one of its keys.
_FILLING_IN = {
    ("fim_pre", "prefix"): (
        "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> "
        "<|prefix|>"
    ),
    ("fim_suf", "suffix"): (
        "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> "
        "<|suffix|>"
    ),
    ("fim_mid", "middle"): (
        "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> "
        "<|middle|>"
    ),
    ("fim_pad",): "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    ("fim_rep",): "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    ("fim_sep",): "<|file_sep|>",
}


_MOST_WORK = 200_000_000  # in bytes compared, when looking for overlaps: a few seconds


def special_by_name(tokens: list[bytes], keys: Container[str]) -> dict[int, bool]:
    """Say by id which tokens llama.cpp makes special, or ordinary, in a file with these keys."""
    names = _ENDS_OF_GENERATION.split()
    for roles, more in _FILLING_IN.items():
        if not any(f"{PREFIX}{role}_token_id" in keys for role in roles):
            names += more.split()
    is_special = dict.fromkeys(map(str.encode, names), True)
    is_special[b"</s>"] = b"<|tool_response>" not in tokens  # Gemma 4 has it as an HTML tag
    return {i: is_special[token] for i, token in enumerate(tokens) if token in is_special}


def overlap(tokens: Collection[bytes], late: Collection[bytes] = ()) -> tuple[bytes, bytes] | None:
    """Find two added tokens that can overlap in a text so that llama.cpp takes the other one.

    bpecore takes the leftmost token, and the `late` ones only after the rest. llama.cpp takes the
    longest, wherever it is: in "heart rate variability", "rate variability" before "heart rate".
    """
    known = set(tokens)
    for first, second, text in _overlapping(sorted(tokens)):
        # In a run of spaces, a token at least as long as `second` also starts where `first` does.
        is_covered = any(text[:size] in known for size in range(len(second), len(text) + 1))
        second_is_longer = len(second) >= len(first) and not is_covered
        if second_is_longer or (first in late and second not in late):
            return first, second
    early = sorted(known.difference(late))
    return next(
        ((outer, inner) for outer in sorted(late) for inner in early if inner in outer), None
    )


def _overlapping(in_order: list[bytes]) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yield each two tokens of which the second can start inside the first, and their text."""
    work = 0
    for first in in_order:
        for cut in range(1, len(first)):
            end = first[cut:]
            for at in range(bisect_left(in_order, end), len(in_order) + 1):
                work += len(first)
                if work > _MOST_WORK:
                    raise ModelError("its added tokens are too long and too alike to be checked")
                if at == len(in_order) or not in_order[at].startswith(end):
                    break
                yield first, in_order[at], first[:cut] + in_order[at]
