"""Gets a search its network: late, since many tables need none, and with little waiting."""

import functools
import math
import random
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait

from symdiff_jax.fitting.batch import is_compiled
from symdiff_jax.pretrained import find_checkpoint
from symdiff_jax.problems.options import DEFAULTS, Options
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.network_proposals import BATCH, NetworkProposer
from symdiff_jax.search.pieces import Guesses
from symdiff_jax.search.proposals import Proposer
from symdiff_jax.search.remote import RemoteModel
from symdiff_jax.support.compiled import NUM_CORES

_MOMENT = 0.1  # Seconds, in which a model that has been loaded before is ready.


class Loader:
    """On a machine's first run, the network compiles while the fitter does."""

    def __init__(self, options: Options, banned: Sequence[str], budget: Budget) -> None:
        self.path = options.checkpoint != "prior" and find_checkpoint(options.checkpoint)
        is_default = options.checkpoint == DEFAULTS.checkpoint and not options.max_candidates
        self._due = options.settings.network_after * (is_default and not options.time_limit)
        self.banned, self.budget, self._patience = banned, budget, _MOMENT
        if self.path and NUM_CORES > 1 and not is_compiled():
            self._model.done()  # Asking starts it.

    def proposer(self, rng: random.Random, guesses: Guesses) -> Proposer | None:
        """None until it is due or, under a time limit, ready. Else the seed fixes the answer."""
        if not self.path:
            return None
        if self.budget.spent < self._due:
            if 2 * self.budget.spent >= self._due:
                self._model.done()
            return None
        if self.budget.deadline < math.inf:
            is_ready, self._patience = wait([self._model], self._patience).done, 0
            if not is_ready:
                return None
        return NetworkProposer(self._model.result(), rng, guesses, self.banned)

    @functools.cached_property
    def _model(self) -> Future[RemoteModel]:
        """On a thread that does not keep the process from ending."""
        future = Future[RemoteModel]()

        def load() -> None:
            assert self.path
            try:
                future.set_result(RemoteModel(self.path, BATCH))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=load, daemon=True).start()
        return future
