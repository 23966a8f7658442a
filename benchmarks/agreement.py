"""How closely the default device agrees with the CPU, on the loss and on samples.

python benchmarks/agreement.py CHECKPOINT...
"""

import dataclasses
import sys

import jax
import numpy as np

from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.generative.storage import load_model
from symdiff_jax.synthetic.datasets import Dataset
from symdiff_jax.training.step import validation_step

COUNT = 64


def measure(checkpoint, device, precision):
    with jax.default_device(device):
        model = load_model(checkpoint)
        config = dataclasses.replace(model.config, precision=precision)
        sampler = Sampler(dataclasses.replace(model, config=config))
        problems = Dataset.from_config(config).validation(COUNT)
        loss = float(validation_step(sampler.model, model.batch(problems), 0)) / COUNT
        seeds, allowed = np.zeros((COUNT, 1)), allowed_tokens(model.vocabulary)
        return loss, sampler.sample(sampler.encode(problems), seeds, allowed)


def main(*checkpoints):
    device = jax.devices()[0]
    for checkpoint in checkpoints:
        expected, references = measure(checkpoint, jax.devices("cpu")[0], "float32")
        loss, samples = measure(checkpoint, device, "bfloat16")
        same = np.mean([a == b for a, b in zip(samples, references, strict=True)])
        print(
            f"{checkpoint}: loss {expected:.4f} on the CPU in float32, {loss:.4f} on "
            f"{device.device_kind} in bfloat16; {same:.0%} of greedy samples are the same"
        )
        if abs(loss / expected - 1) > 0.02 or same < 0.9:
            sys.exit("they disagree")


if __name__ == "__main__":
    main(*sys.argv[1:])
