"""A chat loop around a stand-in model: a chat template, a context budget and a streamed reply.

python examples/chat.py        then type, and end with Ctrl-D. It needs the `chat` extra.
"""

import random
import sys
from pydoc_data.topics import topics

import bpecore

CONTEXT, LONGEST_TURN = 512, 48  # tokens
TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)

corpus = " ".join(" ".join(topics.values()).split())
roles = ["<|user|>", "<|assistant|>", "<|end|>"]
tok = bpecore.train(texts=[corpus], vocab_size=2000, mode="byte", special_tokens=roles)
tok = tok.with_config(chat_template=TEMPLATE)
corpus_ids = tok.encode(corpus)

messages = []
print("Type a message. Ctrl-D ends the chat.")
for line in sys.stdin:
    messages.append({"role": "user", "content": tok.truncate(line.strip(), LONGEST_TURN)})
    while len(prompt := tok.encode_chat(messages, add_generation_prompt=True)) > CONTEXT:
        del messages[:2]  # the oldest question and its answer

    stream, reply = tok.stream_decoder(after=prompt, stop=[". "]), []
    start = random.randrange(len(corpus_ids))
    print("bot>", end=" ")
    for token in corpus_ids[start : start + LONGEST_TURN]:  # a real model would read `prompt`
        reply.append(stream.push(token))
        print(reply[-1], end="", flush=True)
        if stream.stopped:
            break
    reply.append(stream.flush())
    print(f"{reply[-1]}\n     ({len(prompt)} of {CONTEXT} in use)")
    messages.append({"role": "assistant", "content": "".join(reply)})
