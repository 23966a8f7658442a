#!/usr/bin/env bash
# One stage of a short stay on one H100. It needs no network, and runs from the checkout.
#   launch/h100.sh check|general|bivariate|paper RESULTS [TRAINING FLAGS...]
# Stages can share the GPU. `general` takes 24 minutes, or as --max_minutes says, and the others a
# few. REHEARSE=1 shrinks them to seconds on a CPU.
set -euo pipefail
stage=${1:?give a stage: check, general, bivariate or paper}
mkdir -p "${2:?give a folder for the results}"
results=$(realpath "$2")
shift 2
cd "$(dirname "$0")/.."
exec > >(tee "$results/$stage.log") 2>&1

runs=${RUNS:-$(mktemp -d)}
[[ ${RUNS:-} ]] || trap 'rm -rf "$runs"' EXIT
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
export XLA_PYTHON_CLIENT_PREALLOCATE=false OPENBLAS_NUM_THREADS=1
export JAX_COMPILATION_CACHE_DIR=${JAX_COMPILATION_CACHE_DIR:-$runs/cache}
tiny=${REHEARSE:+--flagfile=launch/flags/rehearsal.flags}

case $stage in
  check)  # The device against the CPU, and throughput.
    python benchmarks/agreement.py bivariate-masked $([[ $tiny ]] || echo general)
    [[ $tiny ]] && size="--presets=small --batch_size=4 --time_limit=0.1" || size=--batch_size=1024
    python -m symdiff_jax.benchmark --suite=throughput $size --output="$results/throughput.jsonl"
    ;;
  general)  # From scratch, or with --init_from=general and a new --seed from the shipped weights.
    python -m symdiff_jax.train --flagfile=launch/flags/general.flags "$@" $tiny \
      --workdir="$runs/general" --export="$results/general.npz"
    cp "$runs/general/metrics.jsonl" "$results/general-metrics.jsonl"
    ;;
  bivariate)
    RUNS=$runs EXPORTS=$results bash launch/train_bivariate.sh "$@" $tiny
    ;;
  paper)  # The paper-size pair on equal steps. Their weights are too large to bring back.
    [[ $tiny ]] && count=4 || count=2000
    EVALUATION="--num_problems=$count --steps=32" bash launch/paper_pair.sh "$runs" \
      --flagfile=launch/flags/large_batch.flags --max_steps=2000 "$@" $tiny |
      tee "$results/table-2.md"
    ;;
  *) echo "the stages are check, general, bivariate and paper" >&2; exit 1 ;;
esac
