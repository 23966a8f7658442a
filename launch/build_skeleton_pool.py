"""Rebuilds the shipped pool of bivariate skeletons: python launch/build_skeleton_pool.py"""

import collections
import lzma
import multiprocessing

from symdiff_jax.synthetic.bivariate import POOL_PATH, VOCABULARY
from symdiff_jax.synthetic.skeleton_draws import draw_skeleton

NUM_DRAWS = 200_000

if __name__ == "__main__":
    with multiprocessing.Pool() as workers:
        draws = workers.map(draw_skeleton, range(NUM_DRAWS), chunksize=500)
    counts = collections.Counter(draw for draw in draws if draw and VOCABULARY.covers(draw))
    with lzma.open(POOL_PATH, "wt") as pool:
        for skeleton, count in sorted(counts.items()):
            print(count, *skeleton, file=pool)
    print(f"kept {counts.total() / NUM_DRAWS:.1%} of the draws, {len(counts)} of them distinct")
