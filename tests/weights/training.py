"""A tiny language model that is really trained, so that its untrained rows are not the method's own idea of them."""

from functools import cache

import numpy as np
from safetensors.numpy import save

from tests.models import CLOSE, END, OPEN, PIECES, chat_model
from tests.writers import ALPHABET, added

ROWS, WIDTH = 416, 64
LEFT_OVER, SPARE, USED_SPARE = added(402, "<|fim_prefix|>"), added(403, "<unused0>"), added(404, "<unused1>")
TOKENS = (END, OPEN, CLOSE, LEFT_OVER, SPARE, USED_SPARE)
PADDING = range(405, ROWS)
WITHHELD = range(300, 312)
NEVER_IN_TEXT = [PIECES.index(ALPHABET[byte]) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))]
UNSEEN = frozenset([*WITHHELD, *NEVER_IN_TEXT, LEFT_OVER["id"], SPARE["id"], *PADDING])
ONLY_READ = OPEN["id"]
"""As a bos is: the loss never asks for it."""
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


def _pairs(chance, seen, count):
    """Each token is followed by one of its four successors."""
    targets = seen[seen != ONLY_READ]
    successors = np.stack([np.resize(chance.permutation(targets), len(seen)) for _ in range(4)], axis=1)
    at = chance.integers(len(seen), size=count)
    return seen[at], successors[at, chance.integers(4, size=count)]


@cache
def _train(tied, decay, unseen):
    """Predicts the next token from the last one and a shared vector, with AdamW."""
    chance, steps, batch, rate = np.random.default_rng(0), 300, 128, 0.01
    inputs, targets = _pairs(chance, np.setdiff1d(np.arange(ROWS), list(unseen)), steps * batch)
    embedding, head = chance.normal(0, 0.02, (2, ROWS, WIDTH)).astype(np.float32)
    shared = np.ones(WIDTH, np.float32)
    weights = [embedding] if tied else [embedding, head]
    moments = np.zeros((len(weights), 2, ROWS, WIDTH), np.float32)
    for step, (read, wanted) in enumerate(zip(np.split(inputs, steps), np.split(targets, steps), strict=True), 1):
        hidden = embedding[read] + shared
        logits = hidden @ weights[-1].T
        errors = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(batch), wanted] -= 1
        gradients = np.zeros((len(weights), ROWS, WIDTH), np.float32)
        gradients[-1] += errors.T @ hidden
        np.add.at(gradients[0], read, errors @ weights[-1])
        for matrix, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            matrix -= rate * (decay * matrix + mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8))
    return weights


def trained(*, tied=True, decay=0.0, unseen=UNSEEN):
    """Its tensors by name, which the caller may change."""
    return {name: matrix.copy() for name, matrix in zip((EMBEDDING, HEAD), _train(tied, decay, unseen), strict=False)}


def saved(path, tensors, *, chat=False, **config):
    """A model with these weights. Rendering a template takes a process, so only `chat` gives it one."""
    config = {"vocab_size": len(next(iter(tensors.values()))), "eos_token_id": CLOSE["id"], **config}
    settings = {} if chat else {"chat_template": None}
    return chat_model(path, settings, tokens=TOKENS, config=config, model_safetensors=save(tensors))


def flagged(rows):
    return {row.token_id for row in rows if row.state != "undertrained"}
