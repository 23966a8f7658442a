"""Gets a search its proposer: late, since many tables need none, and with little waiting."""

import random
import subprocess
import sys
import threading
from collections.abc import Sequence

from symdiff_jax.compiled import NUM_CORES, clock
from symdiff_jax.fitting.multistart import is_compiled
from symdiff_jax.pretrained import find_checkpoint
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.pieces import Guesses
from symdiff_jax.search.proposals import PriorProposer, Proposer


class Loader:
    """On a machine's first run, another process compiles the model while this does the fitter."""

    def __init__(self, checkpoint: str, banned: Sequence[str], budget: Budget) -> None:
        self.path = checkpoint != "prior" and find_checkpoint(checkpoint)
        self.banned, self.budget = banned, budget
        self._compiler = threading.Thread(target=self._compile_elsewhere, daemon=True)
        if self.path and NUM_CORES > 1 and not is_compiled():
            self._compiler.start()

    def proposer(self, rng: random.Random, guesses: Guesses) -> Proposer:
        if not self.path:
            return PriorProposer(rng, guesses)
        started = clock()
        from symdiff_jax.search.network_proposals import NetworkProposer, ready_model  # JAX

        if self._compiler.is_alive():
            self._compiler.join()
        model = ready_model(self.path)
        self.budget.excuse(started)
        return NetworkProposer(model, rng, guesses, self.banned)

    def _compile_elsewhere(self) -> None:
        """It only fills the caches, so its failure costs nothing but time."""
        module = "symdiff_jax.search.network_proposals"
        command = [sys.executable, "-P", "-m", module, str(self.path)]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
