#!/usr/bin/env bash
# Rebuilds shipped bivariate models, all three by default: launch/train_bivariate.sh [NAME...]
# Each takes about 20 minutes on one core. Rerun it to resume.
set -euo pipefail
cd "$(dirname "$0")/.."

for name in ${@:-masked uniform autoregressive}; do
  kind=--noise=$name
  [[ $name == autoregressive ]] && kind=--model=$name
  python -m symdiff_jax.train --preset=small "$kind" --workdir="${RUNS:-runs}/bivariate-$name" \
    --export="symdiff_jax/pretrained/bivariate-$name.npz"
done
