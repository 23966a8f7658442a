#!/usr/bin/env bash
# Trains masked diffusion for 90 s on one core under each encoder and optimiser.
set -euo pipefail
runs=${1:-runs/recipes}

train() {
  local name=$1 core=$2
  shift 2
  result=$(taskset -c "$core" python -m symdiff_jax.train --preset=small --noise=masked \
    --batch_size=128 --decay_steps=0 --max_minutes=1.5 --workdir="$runs/$name" "$@")
  echo "$name: $result"
}

for encoder in "tnet --encoder_width=48" curves; do
  train "${encoder%% *}-adamw" 0 --encoder=$encoder --optimizer=adamw --learning_rate=1e-3 &
  train "${encoder%% *}-muon" 1 --encoder=$encoder --optimizer=muon &
  wait
done
