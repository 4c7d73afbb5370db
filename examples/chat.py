"""A chat loop around a stand-in model: special tokens, a context budget, healing and streaming.

python examples/chat.py        then type, and end with Ctrl-D
"""

import random
import sys
from collections import defaultdict
from itertools import pairwise
from pydoc_data.topics import topics

import bpecore

CONTEXT, LONGEST_TURN = 512, 48  # tokens
OPENING = "Well, the "  # each reply starts so, and its last space would spoil the next token

corpus = " ".join(" ".join(topics.values()).split())
roles = ["<|user|>", "<|assistant|>", "<|end|>"]
tok = bpecore.train(texts=[corpus], vocab_size=2000, mode="byte", special_tokens=roles)
USER, ASSISTANT, END = (tok.special_tokens[name] for name in roles)

followers = defaultdict(list, {tok.token_to_id("."): [END] * 100_000})
for left, right in pairwise(tok.encode(corpus)):
    followers[left].append(right)


def model(context: list[int], allowed: list[int] | None = None) -> int:
    """Pick a token that followed the last one in the corpus. A real model would mask its logits."""
    choices = followers[context[-1]]
    if allowed is not None:
        choices = list(set(choices).intersection(allowed)) or allowed
    return random.choice(choices or [END])


def reply(history: list[int]) -> list[int]:
    healing = tok.heal(OPENING)
    while healing.prefix:
        healing = healing.after(model([*history, *healing.ids], healing.allowed))
    ids, stream = healing.ids, tok.stream_decoder(skip_special=True)
    print("bot>", "".join(map(stream.push, ids)), end="")
    while ids[-1] != END:
        ids.append(model(history + ids) if len(ids) < LONGEST_TURN else END)
        print(stream.push(ids[-1]), end="", flush=True)
    print(stream.flush())
    return ids


turns: list[list[int]] = []
print("Type a message. Ctrl-D ends the chat.")
for line in sys.stdin:
    # A role's name in the user's text stays text, so the user cannot forge a turn.
    message = tok.encode(tok.truncate(line.strip(), LONGEST_TURN))
    turns.append([USER, *message, END, ASSISTANT])
    while sum(map(len, turns)) > CONTEXT - LONGEST_TURN - 1:
        del turns[0]
    turns[-1] += reply([i for turn in turns for i in turn])
    print(f"     ({len(message)} tokens in, {sum(map(len, turns))} of {CONTEXT} in use)")
