#!/usr/bin/env bash
# Rebuilds the shipped bivariate-masked and bivariate-autoregressive, side by side and on the same
# problems: launch/train_bivariate.sh [TRAINING FLAGS...]. Rerun it to resume.
set -euo pipefail
cd "$(dirname "$0")/.."

train() {
  local name=bivariate-$1
  shift
  python -m symdiff_jax.train --preset=small --batch_size=1024 --decay_steps=8000 \
    --epoch_steps=2000 "$@" --workdir="${RUNS:-runs}/$name" \
    --export="${EXPORTS:-symdiff_jax/pretrained}/$name.npz"
}

train masked --noise=suffix --sampling_steps=14 "$@" &
train autoregressive --model=autoregressive "$@"
wait $!
