"""The bivariate generator's statistics and speed, beside those of a file of skeletons.

python benchmarks/generator.py [SKELETONS]
"""

import sys
import time

import numpy as np

from symdiff_jax.evaluation.tables import markdown
from symdiff_jax.synthetic.bivariate import BivariateSource, read_skeletons

TOKENS = ("sin", "cos", "exp", "log", "**", "/")
NAMES = ("mean tokens", "mean constants", "distinct", "0 variables", "1 variable", "2 variables")


def statistics(skeletons):
    variables = np.bincount([len({"x1", "x2"} & set(s)) for s in skeletons], minlength=3)
    means = np.mean([(len(s), s.count("C")) for s in skeletons], axis=0)
    uses = [sum(s.count(token) for s in skeletons) for token in TOKENS]
    return [*means, len(set(skeletons)), *variables, *uses]


def main(path=None):
    source = BivariateSource.from_pool(seed=0)
    source.take(np.arange(1))
    started = time.perf_counter()
    samples = [source.take(indices).skeletons for indices in np.arange(102_400).reshape(-1, 1024)]
    print(f"{102_400 / (time.perf_counter() - started):,.0f} problems a second on one core")
    table = np.array([statistics(sample) for sample in samples])
    ours = [f"{column.mean():.1f} ± {column.std():.1f}" for column in table.T]
    columns = [["per 1,024", *NAMES, *TOKENS], ["generated ± one sample's deviation", *ours]]
    if path:
        columns.append(["file", *(f"{value:.4g}" for value in statistics(read_skeletons(path)))])
    print(markdown(list(zip(*columns, strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
