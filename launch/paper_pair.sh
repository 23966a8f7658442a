#!/usr/bin/env bash
# Trains the paper's two models and prints Table 2 with its t-tests. Rerun it to resume.
#   launch/paper_pair.sh FOLDER [TRAINING FLAGS...]
# EVALUATION replaces the paper's way of evaluating.
set -euo pipefail
runs=${1:?give a folder for the runs}
shift

for model in diffusion autoregressive; do
  python -m symdiff_jax.train --flagfile="$(dirname "$0")/flags/paper_$model.flags" \
    --workdir="$runs/$model" "$@" >&2
done
python -m symdiff_jax.evaluate --checkpoint="$runs/diffusion" --compare="$runs/autoregressive" \
  ${EVALUATION:---num_problems=7000 --fitter=scipy --nogrammar --temperature=1}
