"""An export keeps what it does not change, and leaves no file that contradicts it."""

import json

import folders
import hf_files as hf
import pytest
import sentencepiece
import tokenizers
from folders import STOP, assert_agree, auto, contents, make, read, small

import bpecore
from bpecore import ModelError

CHAT = [
    {"role": "user", "content": "Hello, 世界! 12345"},
    {"role": "assistant", "content": "  def f():\n\treturn 1"},
    {"role": "user", "content": "Thanks."},
]
FAMILIES = ["chinese-llama2", "gemma3", "gpt-oss", "llama3.1", "neox", "phi-2", "phi-3-mini"]
FAMILIES += ["phi-3-small", "qwen3", "smollm2", "chatglm3", "clip"]
KEEP_THEIR_CLASS = ["gemma3", "neox", "phi-2", "qwen3", "clip"]
ON_THE_HUB = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "openai/whisper-tiny",
]


def train(**options):
    return bpecore.train(texts=hf.TEXT[:20_000].splitlines(True), vocab_size=500, **options)


def behaviour(theirs, text):
    """Collect what a user of `transformers` can see of a tokenizer."""
    text += " a ".join(map(str, theirs.special_tokens_map.values()))
    seen = {
        "ids": [theirs.encode(part) for part in (text, " lead", "")],
        "pair": theirs.encode("one", "two"),
        "text": theirs.decode(theirs.encode(text)),
        "roles": theirs.special_tokens_map,
        "role ids": folders.roles(theirs),
        "length": theirs.model_max_length,
        "side": theirs.padding_side,
    }
    if theirs.chat_template:
        seen["chat"] = theirs.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    return seen


def assert_ships(tok, original, scratch, exact=True):
    """Add a token, save, load and export, and compare with `original`, an `AutoTokenizer`."""
    tok.with_tokens(["<|new|>"]).save(scratch / "saved.model")
    bpecore.load(scratch / "saved.model").export(scratch / "out", "huggingface", exact=exact)
    exported, text = auto(scratch / "out"), hf.TEXT[-3000:]
    seen, expected = behaviour(exported, text), behaviour(original, text)
    if type(exported) is not type(original):  # that class has other steps than the files
        for key in ("ids", "text", "chat"):
            seen.pop(key, None), expected.pop(key, None)
    assert seen == expected
    for part in (text, " lead", "a  1"):
        assert exported.encode(part, add_special_tokens=False) == tok.encode(part)
    assert exported.encode("") == original.encode("")
    assert tok.vocab_size == len(original)
    assert tok.vocab_size in exported.encode("a<|new|>b")
    for ours, theirs in zip(folders.roles(tok), folders.roles(original), strict=True):
        assert theirs in (ours, None)  # where no file names a BOS, the template's serves
    return exported


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FAMILIES)
def test_published_folders_survive_an_edit(tmp_path, family_folder, name):
    folder = folders.copy(family_folder(name), tmp_path / "original")
    tok = bpecore.load(folder)
    if name == "chatglm3":  # its own code is not in the folder
        config = read(folder)
        del config["auto_map"]
        make(folder, tokenizer_config=config)
    if name == "phi-3-small":  # the name under which transformers looks for a rank file
        (folder / "cl100k_base.tiktoken").rename(folder / "tokenizer.model")
    exact = name != "chinese-llama2"  # whose Chinese tokens have equal scores
    exported = assert_ships(tok, auto(folder), tmp_path, exact)
    if name in KEEP_THEIR_CLASS:
        assert type(exported).__name__ == tok.config["tokenizer_class"]
    if name == "smollm2":
        assert exported.encode("a  1") == [81, 256, 33]
    if name == "chinese-llama2":
        assert exported.encode("a" + hf.MIXED) == tok.encode("a" + hf.MIXED, bos=True)
    if name == "llama3.1":
        assert exported.encode("Hello") == [128000, 9906]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("repo", ON_THE_HUB)
def test_models_of_the_hub_survive_an_edit(tmp_path, model_path, repo):
    model_path("families.tar.xz")  # a run without the published models needs no network either
    hf.hub_file(repo, "tokenizer.json")
    original = auto(repo)
    exported = assert_ships(bpecore.from_hub(repo), original, tmp_path)
    assert exported.vocab_size == original.vocab_size
    assert (type(exported) is type(original)) == ("SmolLM2" not in repo)


def test_an_export_into_its_own_folder_changes_only_the_added_tokens(tmp_path, family_folder):
    folder = folders.copy(family_folder("smollm2"), tmp_path / "own")
    before, config = contents(folder), read(folder)
    hf.quietly(bpecore.load(folder).with_tokens(["<tool>"]).export, folder, "huggingface")
    changed = {name for name, data in contents(folder).items() if data != before.get(name)}
    assert changed == {"tokenizer.json", "tokenizer_config.json"}
    written = read(folder)
    assert written["added_tokens_decoder"].pop("49152")["content"] == "<tool>"
    assert written.pop("model_input_names") == ["input_ids", "attention_mask"]
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    assert list(written.items()) == list(config.items())


def test_a_folder_keeps_the_keys_that_a_bare_file_did_not_bring(tmp_path):
    config = {"tokenizer_class": "GPT2Tokenizer", "eos_token": "<s>", "chat_template": "{{ 1 }}"}
    small(tmp_path, tokenizer_config=config | {"model_max_length": 9})
    bpecore.load((tmp_path / "tokenizer.json").read_bytes()).export(tmp_path, "huggingface")
    theirs = auto(tmp_path)
    assert (theirs.eos_token, theirs.chat_template, theirs.model_max_length) == (
        "<s>",
        "{{ 1 }}",
        9,
    )


def test_another_tokenizer_inherits_no_token_of_the_old_one(tmp_path):
    config = {"eos_token": "<|stop|>", "pad_token": "</s>", "model_max_length": 9}
    files = {"added_tokens": {"<|stop|>": 802}, "special_tokens_map": {"pad_token": "</s>"}}
    small(tmp_path, tokenizer_config=config, **files)
    tok = train(mode="byte", special_tokens=["<|endoftext|>"])
    with pytest.warns(UserWarning, match="_token names '<.*>', which this tokenizer lacks"):
        tok.export(tmp_path, "huggingface")
    assert_agree(tok, auto(tmp_path), hf.MIXED)
    assert read(tmp_path, "added_tokens") == {"<|endoftext|>": 499}
    assert "pad_token" not in read(tmp_path, "special_tokens_map")
    assert bpecore.load(tmp_path).config["model_max_length"] == 9


def test_older_files_follow_a_rename_and_a_shrink(tmp_path):
    tok = train(mode="byte", pattern="gpt2", special_tokens=["<|endoftext|>"])
    tok.export(tmp_path, "gpt2")
    make(tmp_path, tokenizer_config={"tokenizer_class": "GPT2Tokenizer"})
    make(tmp_path, special_tokens_map={"eos_token": {"content": "<|endoftext|>"}})
    new = bpecore.load(tmp_path).shrink(400).rename({"<|endoftext|>": "<|end|>"})
    hf.quietly(new.export, tmp_path, "huggingface")
    assert read(tmp_path, "special_tokens_map")["eos_token"] == "<|end|>"
    pair = tokenizers.ByteLevelBPETokenizer(
        *(str(tmp_path / n) for n in ("vocab.json", "merges.txt"))
    )
    assert pair.encode(hf.TEXT).ids == new.encode(hf.TEXT)
    assert bpecore.load(tmp_path / "vocab.json").special_tokens == {"<|end|>": 399}


def test_the_template_stays_in_the_file_that_holds_it(tmp_path):
    small(tmp_path, tokenizer_config={})
    (template := tmp_path / "chat_template.jinja").write_bytes(b"a\r\nb")
    tok = bpecore.load(tmp_path)
    tok.export(tmp_path, "huggingface")
    assert template.read_bytes() == b"a\r\nb"
    tok.with_config(chat_template="new").export(tmp_path, "huggingface")
    assert (auto(tmp_path).chat_template, "chat_template" in read(tmp_path)) == ("new", False)
    before = contents(tmp_path)
    with pytest.raises(ModelError, match=r"chat_template\.jinja would overrule"):
        tok.with_config(chat_template=None).export(tmp_path, "huggingface")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda tok: tok.shrink(600), ["<s>", "a", "</s>"]),
        (lambda tok: tok.rename({"<s>": "</s>", "</s>": "<s>"}), ["</s>", "a", "<s>"]),
        (lambda tok: tok.with_config(add_eos_token=False), ["<s>", "a"]),
        (lambda tok: tok.with_config(bos_token="</s>"), ["</s>", "a", "</s>"]),
        (lambda tok: tok.with_config(bos_token=None), ["a", "</s>"]),
    ],
    ids=range(5),
)
def test_the_post_processor_follows_each_edit(tmp_path, edit, expected):
    framing = {"type": "RobertaProcessing", "cls": ["<s>", 800], "sep": ["</s>", 801]}
    framing |= {"trim_offsets": True, "add_prefix_space": False}
    tok = edit(hf.load(hf.build("gpt2", post_processor=framing)))
    tok.export(tmp_path, "huggingface")
    encoded = auto(tmp_path)("a")
    assert encoded.tokens() == expected == list(map(tok.id_to_token, encoded["input_ids"]))


def test_add_bos_token_makes_a_post_processor(tmp_path):
    tok = train().with_config(add_bos_token=True)
    tok.export(tmp_path, "huggingface")
    assert auto(tmp_path).encode("the") == tok.encode("the", bos=True)


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer.model"])
def test_a_pair_is_refused_where_load_would_pass_it_over(tmp_path, name):
    (tmp_path / name).write_text("the old one")
    with pytest.raises(ModelError, match=f"holds a {name}"):
        train(mode="byte", pattern="gpt2").export(tmp_path, "gpt2")
    assert list(contents(tmp_path)) == [name]


@pytest.mark.parametrize("source", ["trained", "tokenizer.json"])
def test_a_sentencepiece_model_comes_with_its_own_file(tmp_path, source):
    tok = train().with_config(model_max_length=9)
    if source == "tokenizer.json":
        tok.export(tmp_path / "first", "huggingface")
        tok = bpecore.load(tmp_path / "first" / source)
    tok.export(tmp_path, "huggingface")
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    assert theirs.encode(hf.TEXT) == tok.encode(hf.TEXT)


@pytest.mark.filterwarnings("ignore:the folder's .*_token names")
def test_a_published_tokenizer_model_stays_until_an_edit_concerns_it(tmp_path):
    train().export(tmp_path, "huggingface")
    original = (tmp_path / "tokenizer.model").read_bytes()
    assert original == train().to_bytes()
    bpecore.load(tmp_path).with_tokens(["<tool>"]).export(tmp_path, "huggingface")
    assert (tmp_path / "tokenizer.model").read_bytes() == original
    bpecore.load(tmp_path).shrink(450).export(tmp_path, "huggingface")
    assert bpecore.load(tmp_path / "tokenizer.model").vocab_size == 450
    with pytest.raises(ModelError, match=r"tokenizer\.model cannot be written again"):
        train(mode="byte").export(tmp_path, "huggingface")


@pytest.mark.parametrize("has_template", [False, True])
def test_a_chat_with_a_dummy_prefix_is_refused_and_the_way_out_works(tmp_path, has_template):
    text = "<s>user\nhi</s>\n<|im_start|>assistant"
    if has_template:
        tok = train().with_config(chat_template="{{ bos_token }}")
    else:
        tok = train(special_tokens=["<|im_start|>"])
    with pytest.raises(ModelError, match=r"a ▁ after each.*with_config\(add_prefix_space=False\)"):
        tok.export(tmp_path, "huggingface")
    assert not contents(tmp_path)
    with pytest.warns(UserWarning, match="a ▁ after each"):
        tok.export(tmp_path / "a", "huggingface", exact=False)
    assert auto(tmp_path / "a").encode(text) != tok.encode(text, allowed_special="all")
    assert_agree(bpecore.load(tmp_path / "a"), auto(tmp_path / "a"), text)
    plain = tok.with_config(add_prefix_space=False)
    hf.quietly(plain.export, tmp_path / "b", "huggingface")
    assert_agree(plain, auto(tmp_path / "b"), text)


def test_a_class_of_the_repositorys_own_is_not_vouched_for(tmp_path):
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    config["added_tokens_decoder"] = {"802": STOP}
    folder = small(tmp_path / "in", tokenizer_config=config)
    (folder / "own.py").touch()
    tok = bpecore.load(folder)
    with pytest.raises(ModelError, match=r"own\.py builds the tokenizer"):
        tok.export(folder, "huggingface")
    with pytest.warns(UserWarning, match=r"own\.py"):
        tok.export(folder, "huggingface", exact=False)
    assert read(folder)["auto_map"] == config["auto_map"]
    tok.export(tmp_path / "out", "huggingface")
    tok.with_config(tokenizer_class="PreTrainedTokenizerFast").export(folder, "huggingface")
    for target in (folder, tmp_path / "out"):
        assert auto(target).encode("<|stop|>") == [802]
        assert "own.Own" not in json.dumps(read(target))


def test_a_model_type_that_overrules_the_class(tmp_path):
    make(tmp_path, config={"model_type": "qwen2"})
    tok = train(mode="byte", special_tokens=["<|endoftext|>"])
    with pytest.raises(ModelError, match="builds the steps of Qwen2Tokenizer"):
        tok.export(tmp_path, "huggingface")
    hf.load(hf.build("qwen")).export(tmp_path, "huggingface")
    assert auto(tmp_path).encode(hf.MIXED) == hf.load(hf.build("qwen")).encode(hf.MIXED)


def test_vocab_txt_follows_a_rename(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[unused0]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##b\n")
    tok = bpecore.load(tmp_path / "vocab.txt").rename({"[unused0]": "[NEW]"})
    tok.export(tmp_path, "huggingface")
    assert (tmp_path / "vocab.txt").read_text().split()[:3] == ["[PAD]", "[NEW]", "[UNK]"]
    assert auto(tmp_path).encode("[NEW] ab") == [3, 1, 6, 7, 4]


def test_further_chat_templates_survive(tmp_path):
    folder = small(tmp_path / "in", tokenizer_config={})
    (folder / "chat_template.jinja").write_text("plain")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("tools")
    tok = bpecore.load(folder)
    tok.export(tmp_path / "out", "huggingface")
    assert auto(tmp_path / "out").chat_template == {"default": "plain", "tool_use": "tools"}
    changed = {"default": "plain", "tool_use": "new"}
    tok.with_config(chat_template=changed).export(folder, "huggingface")
    assert auto(folder).chat_template == changed
    with pytest.raises(ModelError, match="cannot be that of a file"):
        tok.with_config(chat_template=changed | {"../x": ""}).export(folder, "huggingface")


def test_the_language_models_ids_follow_their_tokens(tmp_path):
    config = {"eos_token_id": 801, "vocab_size": 802, "text_config": {"bos_token_id": 800}}
    generation = {"eos_token_id": [801, 5], "pad_token_id": None, "suppress_tokens": [800]}
    small(tmp_path, config=config, generation_config=generation)
    before = contents(tmp_path)
    bpecore.load(tmp_path).rename({"<s>": "</s>", "</s>": "<s>"}).export(tmp_path, "huggingface")
    assert contents(tmp_path)["config.json"] == before["config.json"]
    bpecore.load(tmp_path).shrink(600).export(tmp_path, "huggingface")
    config |= {"eos_token_id": 599, "text_config": {"bos_token_id": 598}}
    generation |= {"eos_token_id": [599, 5], "suppress_tokens": [598]}
    assert (read(tmp_path, "config"), read(tmp_path, "generation_config")) == (config, generation)
    make(tmp_path, generation_config={"suppress_tokens": [590]})
    with pytest.raises(ModelError, match=r"suppress_tokens is 590.*lacks"):
        bpecore.load(tmp_path).shrink(500).export(tmp_path, "huggingface")


def test_the_export_tells_llama_cpps_converter_what_not_to_add(tmp_path):
    """The converter reads these two keys, and llama.cpp takes a missing one for true."""
    tok = bpecore.train(texts=["ab ab"], vocab_size=263, add_dummy_prefix=False)
    tok.export(tmp_path, "huggingface")
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert (config["add_bos_token"], config["add_prefix_space"]) == (False, False)
    assert folders.auto(tmp_path).encode("ab ab") == tok.encode("ab ab")
