#!/usr/bin/env bash
# Rebuilds the shipped general model, in about five hours on one core. Rerun it to resume.
set -euo pipefail
cd "$(dirname "$0")/.."
runs=${RUNS:-runs}

python -m symdiff_jax.train --preset=general --max_steps=4500 --workdir="$runs/general-1"
python -m symdiff_jax.train --preset=general --decay_steps=5000 --seed=1 \
  --init_from="$runs/general-1" --workdir="$runs/general-2"
python -m symdiff_jax.train --preset=general --decay_steps=7000 --seed=2 --learning_rate=2e-3 \
  --sampling_steps=8 --init_from="$runs/general-2" --workdir="$runs/general-3"
python -m symdiff_jax.train --preset=general --decay_steps=7000 --seed=3 --learning_rate=1.5e-3 \
  --sampling_steps=8 --init_from="$runs/general-3" --workdir="$runs/general-4" \
  --export=symdiff_jax/pretrained/general.npz
