"""A folder's side files mean what they mean to `AutoTokenizer`."""

import json
import shutil

import folders
import hf_files as hf
import pytest
from folders import STOP, assert_agree, auto, make, small

import bpecore
from bpecore import ModelError

LLAMA = {"tokenizer_class": "LlamaTokenizer"}
GPT2 = {"tokenizer_class": "GPT2Tokenizer"}
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}


def load_all(folder, text):
    tok = bpecore.load(folder)
    return tok, tok.encode(text, allowed_special="all")


def test_added_tokens_json_extends_a_sentencepiece_model(tmp_path, model_path):
    files = {"added_tokens": {"<|stop|>": 32000}}
    files["tokenizer_config"] = LLAMA | {"eos_token": "<|stop|>"}
    tok, ids = load_all(make(tmp_path, model_path("llama2.model"), **files), "hi<|stop|>")
    assert (ids, tok.eos_id, tok.vocab_size) == ([7251, 32000], 32000, 32001)
    assert_agree(tok, auto(tmp_path), "hi<|stop|>there <|stop|> now")
    assert 32000 not in tok.encode("hi<|stop|>")
    assert bpecore.load(tmp_path / "tokenizer.model").vocab_size == 32000  # a file stands alone


def test_the_config_alone_adds_a_token(tmp_path, model_path):
    config = GPT2 | {"eos_token": "<|stop|>", "added_tokens_decoder": {"50257": STOP}}
    make(tmp_path, model_path("gpt2/tokenizer.json"), tokenizer_config=config)
    tok, ids = load_all(tmp_path, "hi<|stop|>")
    assert (ids, tok.eos_id) == ([5303, 50257], 50257)


def test_the_config_names_a_placeholder(tmp_path, family_folder):
    config = {"added_tokens_decoder": {"92543": STOP | {"content": "<|im_start|>"}}}
    make(tmp_path, family_folder("internlm2") / "tokenizer.model", tokenizer_config=config)
    tok, ids = load_all(tmp_path, "<|im_start|>")
    assert ids == [92543]
    assert tok.token_to_id("[UNUSED_TOKEN_146]") is None


def test_the_config_gives_a_rank_file_its_special_tokens(family_folder):
    tok, ids = load_all(family_folder("phi-3-small"), "<|user|>")
    assert (ids, tok.vocab_size) == ([100262], 100352)


def test_add_prefix_space_reaches_a_sentencepiece_model(tmp_path, model_path):
    config = LLAMA | {"add_prefix_space": False}
    make(tmp_path, model_path("llama2.model"), tokenizer_config=config)
    tok, ids = load_all(tmp_path, "Good day")
    assert ids == [18420, 2462]
    assert tok.decode(tok.encode(" Good day")) == " Good day"


def test_special_tokens_map_names_the_eos(tmp_path, family_folder):
    main = family_folder("smollm2") / "tokenizer.json"
    make(tmp_path, main, special_tokens_map={"eos_token": "<|im_end|>"})
    assert bpecore.load(tmp_path).eos_id == 2


def test_truncation_and_padding_change_no_id_and_are_written_back(tmp_path, model_path):
    make(tmp_path / "first", model_path("gpt2/tokenizer.json"), tokenizer_config=GPT2)
    theirs = auto(tmp_path / "first")
    theirs.pad_token = theirs.eos_token
    theirs(["a b c", "d"], truncation=True, padding="max_length", max_length=2)
    theirs.save_pretrained(tmp_path / "saved")
    saved = folders.read(tmp_path / "saved", "tokenizer")
    assert saved["truncation"]["max_length"] == 2
    tok = bpecore.load(tmp_path / "saved")
    assert (tok.encode("one two three"), tok.encode("one")) == ([505, 734, 1115], [505])
    tok.export(tmp_path / "out", "huggingface")
    written = folders.read(tmp_path / "out", "tokenizer")
    assert all(written[key] == saved[key] for key in ("truncation", "padding", "post_processor"))


def entry(text, *flags):
    return {"content": text, "normalized": False, "special": False} | dict.fromkeys(flags, True)


@pytest.mark.filterwarnings("ignore:.*is not in the vocabulary")
@pytest.mark.parametrize("family", ["gpt2", "qwen", "first"])
@pytest.mark.parametrize(
    "files",
    [
        {"added_tokens_decoder": {"802": entry("<x>", "lstrip", "rstrip"), "803": STOP}},
        {"added_tokens_decoder": {"801": entry("</s>", "special", "rstrip")}},
        {"added_tokens_decoder": {"802": entry("the end", "single_word")}},
        {"added_tokens_decoder": {}, "special_tokens_map": {"eos_token": "<s>"}},
        {"special_tokens_map": {"eos_token": "<s>", "pad_token": {"content": "</s>"}}},
        {"added_tokens": {"<x>": 802, "<|stop|>": 803}, "pad_token": "<|stop|>"},
        {"bos_token": None, "pad_token": "!", "unk_token": "<|stop|>"},
        {"additional_special_tokens": ["<x>", "<s>"]},
        {"extra_special_tokens": {"image_token": "<x>"}},
        {"add_prefix_space": True},
    ],
    ids=range(10),
)
def test_keys_and_files_mean_what_they_mean_to_transformers(tmp_path, family, files):
    keys = dict(files)
    others = {
        name: keys.pop(name) for name in ("special_tokens_map", "added_tokens") if name in keys
    }
    config = PLAIN | {"unk_token": "<unk>" if family == "first" else None} | keys
    tok = bpecore.load(small(tmp_path, family, tokenizer_config=config, **others))
    text = "the end! <x> a<|stop|>b </s>  the ends <s>"
    assert_agree(tok, auto(tmp_path), text, hf.MIXED)
    assert ("<x>" in tok.special_tokens) == ("<x>" in auto(tmp_path).all_special_tokens)


@pytest.mark.parametrize(
    ("family", "name", "wanted"),
    [("gpt2", "GPT2", True), ("prefix", "Roberta", False), ("first", "Llama", False)],
)
def test_a_class_obeys_add_prefix_space(tmp_path, family, name, wanted):
    config = {"tokenizer_class": f"{name}Tokenizer", "add_prefix_space": wanted}
    tok = bpecore.load(small(tmp_path, family, tokenizer_config=config))
    assert tok.encode("the end") == auto(tmp_path).encode("the end", add_special_tokens=False)
    assert tok.encode("the end") != bpecore.load(tmp_path / "tokenizer.json").encode("the end")


def test_the_model_type_implies_a_class_and_its_tokens(tmp_path):
    added = [(name, "special") for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
    make(tmp_path, tokenizer=hf.build("gpt2", added), config={"model_type": "roberta"})
    tok = bpecore.load(tmp_path)
    assert_agree(tok, auto(tmp_path), "a <mask>")
    assert (tok.pad_id, tok.config["mask_token"]) == (801, "<mask>")


def test_a_named_token_that_is_missing_is_added_with_a_warning(tmp_path):
    with pytest.warns(
        UserWarning, match="pad_token '<p>' is not in the vocabulary: it gets id 802"
    ):
        assert bpecore.load(small(tmp_path, tokenizer_config={"pad_token": "<p>"})).pad_id == 802
    tok = hf.quietly(bpecore.load, tmp_path, special_tokens={"<p>": 810})
    assert tok.pad_id == 810


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_template_file_wins_however_it_was_saved(tmp_path, encoding):
    small(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"chat_template": "old"}', encoding)
    (tmp_path / "chat_template.jinja").write_text("é\n{{ x }}\n", encoding, newline="\r\n")
    assert bpecore.load(tmp_path).config["chat_template"] == "é\n{{ x }}\n"


def listing(i, text):
    return {"added_tokens_decoder": {str(i): STOP | {"content": text}}}


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("tokenizer_config", listing(400, "<x>"), "names id 400 '<x>', but that id is"),
        ("tokenizer_config", listing(800, "<x>"), "that id is '<s>'"),
        ("tokenizer_config", listing(802, "<s>"), "that token has id 800"),
        ("tokenizer_config", listing(809, "<x>"), "next free id is 802"),
        ("tokenizer_config", listing("one", "<x>"), "not an integer"),
        ("tokenizer_config", {"eos_token": 2}, "eos_token must be a token's text"),
        ("tokenizer_config", {"add_prefix_space": "false"}, "must be true or false"),
        ("tokenizer_config", [], "not an object"),
        ("added_tokens", {"<x>": 5}, "names id 5"),
        ("added_tokens", {"<x>": 802, "<y>": 802}, "is taken"),
        ("special_tokens_map", {"pad_token": {"id": 3}}, "must name a token"),
    ],
)
def test_contradictions_name_the_file_and_the_cause(tmp_path, file, content, cause):
    with pytest.raises(ModelError, match=rf"tokenizer\.json: {file}\.json beside it: .*{cause}"):
        bpecore.load(small(tmp_path, **{file: content}))


def test_a_sentencepiece_model_gives_up_no_ordinary_token(tmp_path):
    bpecore.train(texts=[hf.TEXT[:9000]], vocab_size=400).save(tmp_path / "tokenizer.model")
    for i, cause in [(300, "names id 300"), (10, "that id is '<0x07>'"), (405, "no gaps")]:
        with pytest.raises(ModelError, match=f"added_tokens.json beside it: .*{cause}"):
            bpecore.load(make(tmp_path, added_tokens={"<x>": i}))


def test_a_side_file_that_cannot_be_read_is_not_passed_over(tmp_path):
    small(tmp_path, tokenizer_config=PLAIN)
    config = tmp_path / "tokenizer_config.json"
    config.write_text(json.dumps(PLAIN)[:-9])
    with pytest.raises(ModelError, match=r"tokenizer_config\.json beside it: .*truncated"):
        bpecore.load(tmp_path)
    config.unlink()
    config.symlink_to("a blob that was deleted")
    with pytest.raises(FileNotFoundError, match="tokenizer_config"):
        bpecore.load(tmp_path)


def test_another_pattern_takes_the_class_away(tmp_path):
    small(tmp_path / "in", tokenizer_config=GPT2)
    tok = bpecore.load(tmp_path / "in", pattern="cl100k")
    shutil.rmtree(tmp_path / "in")
    tok.export(tmp_path, "huggingface")
    assert auto(tmp_path).encode(hf.MIXED) == tok.encode(hf.MIXED)


@pytest.mark.parametrize("flag", ["lstrip", "rstrip", "single_word"])
@pytest.mark.parametrize("file", ["special_tokens_map", "tokenizer_config"])
def test_a_key_gives_its_flags_to_a_token_of_the_pair(tmp_path, file, flag):
    hf.load(hf.build("gpt2", [("<s>", "special"), ("<mask>", "special")])).export(tmp_path, "gpt2")
    files = {"tokenizer_config": GPT2 | {"bos_token": "<s>", "eos_token": "<s>", "unk_token": None}}
    token = {"content": "<mask>", flag: True}
    if file == "tokenizer_config":
        token |= {"__type": "AddedToken", "special": True}
    files[file] = files.get(file, {}) | {"mask_token": token}
    make(tmp_path, **files)
    assert_agree(bpecore.load(tmp_path), auto(tmp_path), "a <mask> b", "a<mask>b <s> c")


def test_a_tokenizer_json_on_its_own_takes_what_a_chat_needs(family_folder):
    folder = family_folder("qwen3")
    alone = bpecore.load(folder / "tokenizer.json")
    saved = bpecore.load(alone.to_bytes())
    assert (saved.bos_id, saved.eos_id, saved.pad_id) == (None, 151645, 151643)
    assert saved.config["chat_template"] == folders.read(folder)["chat_template"]


def test_a_tokenizer_json_on_its_own_keeps_its_ids(tmp_path):
    config = GPT2 | {"add_prefix_space": True, "bos_token": "a", "eos_token": "<|stop|>"}
    small(tmp_path, tokenizer_config=config | {"added_tokens_decoder": {"802": STOP}})
    with pytest.warns(UserWarning, match="eos_token .* is not in tokenizer.json.*load the folder"):
        tok = bpecore.load(tmp_path / "tokenizer.json")
    bare, text = hf.load(hf.build("gpt2")), "a the<|stop|></s>"
    assert tok.encode(text, allowed_special="all") == bare.encode(text, allowed_special="all")
    assert (tok.vocab_size, tok.bos_id, tok.eos_id) == (802, bare.encode("a")[0], None)


@pytest.mark.parametrize(
    ("language_model", "is_fixed"),
    [
        ({"model_type": "mistral", "transformers_version": "4.43.0"}, True),
        ({"model_type": "mistral", "transformers_version": "5.0.0"}, False),
        ({"model_type": "llama"}, False),
        (None, False),
    ],
)
def test_fix_mistral_regex_applies_where_transformers_applies_it(
    tmp_path, language_model, is_fixed
):
    content = hf.build("llama3", added=())
    vocab = content["model"]["vocab"] = dict(content["model"]["vocab"])
    vocab |= {f"<{i}>": i for i in range(len(vocab), 100_001)}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "fix_mistral_regex": True}
    files = {"config": language_model} if language_model else {}
    make(tmp_path, tokenizer=content, tokenizer_config=config, **files)
    tok, text = bpecore.load(tmp_path), "'The' 'self' it's 1000 reTurn a/\n/b"
    assert_agree(tok, auto(tmp_path), text, hf.TEXT[-5000:])
    assert (tok._model.patterns != hf.load(content)._model.patterns) == is_fixed


@pytest.mark.parametrize("keys", [{}, {"extra_ids": 3}])
def test_t5s_sentinels_count_down_after_its_sentencepiece_model(tmp_path, keys):
    main = hf.hub_file("google-t5/t5-small", "spiece.model")
    make(tmp_path, tokenizer_config={"tokenizer_class": "T5Tokenizer", **keys})
    shutil.copyfile(main, tmp_path / "spiece.model")
    tok, theirs = bpecore.load(tmp_path), auto(tmp_path)
    assert tok.vocab_size == len(theirs)
    for name in "<extra_id_0>", "<extra_id_2>":
        assert tok.special_tokens[name] == theirs.convert_tokens_to_ids(name)


def test_a_class_that_renumbers_a_sentencepiece_model_is_refused(tmp_path, model_path):
    make(tmp_path, model_path("llama2.model"), config={"model_type": "xlm-roberta"})
    with pytest.raises(ModelError, match="XLMRobertaTokenizer gives these tokens other ids"):
        bpecore.load(tmp_path)
