"""Serves a model to searches, from a process of its own: see `search.remote`."""

import dataclasses
import functools
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.formulas.postfix import Skeleton
from symdiff_jax.generative.sampling import Sampler, likeliest
from symdiff_jax.generative.storage import load_model
from symdiff_jax.networks.network import Context
from symdiff_jax.support.compiled import CACHE_DIR
from symdiff_jax.support.errors import InputError
from symdiff_jax.synthetic.bivariate import X_RANGE
from symdiff_jax.synthetic.constant_classes import (
    NUM_STARTS,
    draw_constants,
    in_order,
    padded_places,
    written_places,
    written_values,
)
from symdiff_jax.synthetic.problems import Draft, Problems


@functools.lru_cache(maxsize=4)
class _Service:
    """The methods that a search may call. `modified` tells one version of a file from the next."""

    def __init__(self, path: Path, modified: float) -> None:
        self.model, self.prepare = load_model(path), functools.cache(self._prepare)

    def _prepare(self, batch: int) -> Any:
        """Compiles for batches of this size. Returns what a `RemoteModel` keeps."""
        vocabulary, (x, y) = self.model.vocabulary, np.random.default_rng(0).random((2, 1, 8))
        self.write(x, y[0], Draft(("C",), np.ones(1)), allowed_tokens(vocabulary), batch, 0)
        return vocabulary, self.model.config.reads_drafts

    def write(
        self,
        x: np.ndarray,
        y: np.ndarray,
        draft: Draft | None,
        allowed: np.ndarray,
        count: int,
        seed: int,
    ) -> list[tuple[Skeleton, np.ndarray | None]]:
        """Up to `count` skeletons, the likeliest first, with starts if the model knows any."""
        model, variables = self.model, len(x)
        if model.config.distribution == "bivariate":  # It knows two columns, on [-3, 3].
            x = x[:2] * (X_RANGE / np.abs(x[:2]).max(axis=1, keepdims=True).clip(1e-300))
        context = Sampler(model).encode(dataclasses.replace(Problems.single(x, y), drafts=[draft]))
        skeletons = [*likeliest(model, context, allowed, count, seed)]
        if not (skeletons and (model.predicts_constants or model.config.reads_drafts)):
            return [(skeleton, None) for skeleton in skeletons]
        draws = self._constants(context, (skeletons * count)[:count], variables, seed)
        return [(each, in_order(each, draws[:, k])) for k, each in enumerate(skeletons)]

    def _constants(
        self, context: Context, skeletons: list[Skeleton], variables: int, seed: int
    ) -> np.ndarray:
        """(starts, skeletons, leaves, 1 + variables), the likeliest first."""
        model, rng = self.model, np.random.default_rng(seed)
        tokens = np.array([model.vocabulary.encode(s) for s in skeletons], np.int32)
        if model.predicts_constants:
            logits = model.constants(context, tokens, padded_places(skeletons))
            coefficients, exponents = jax.device_get(logits)
            return draw_constants(rng, coefficients, exponents[:, :, :variables], NUM_STARTS)
        places, wanted = written_places(skeletons, variables)
        # A draw is dear, so each gives two starts, whose coefficients differ within their classes.
        warmths = np.linspace(0, 1, NUM_STARTS // 2, dtype=np.float32) ** 0.5
        classes = model.write_constants(context, tokens, places, wanted, seed, warmths)
        return written_values(rng, np.repeat(classes, 2, axis=0), variables)


def serve() -> None:
    """Answers the calls on standard input, until that ends."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    jax.config.update("jax_compilation_cache_dir", str(CACHE_DIR / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        model, method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = getattr(_Service(*model), method)(*arguments)
        except Exception as error:
            reply = error if isinstance(error, InputError | OSError) else RuntimeError(repr(error))
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
