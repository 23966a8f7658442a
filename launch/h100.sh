#!/usr/bin/env bash
# One stage of a short stay on one H100. It needs no network, and runs from the checkout.
#   launch/h100.sh check|general|paper RESULTS
# The stages are cut off at 6, 9 and 9 minutes. REHEARSE=1 shrinks them to seconds on a CPU.
set -euo pipefail
stage=${1:?give a stage: check, general or paper}
mkdir -p "${2:?give a folder for the results}"
results=$(realpath "$2")
cd "$(dirname "$0")/.."

if [[ -z ${SCRATCH_RUNS:-} ]]; then  # It starts itself again, under the time limit.
  export SCRATCH_RUNS=$(mktemp -d) PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
  export JAX_COMPILATION_CACHE_DIR=${JAX_COMPILATION_CACHE_DIR:-$SCRATCH_RUNS/cache}
  trap 'rm -rf "$SCRATCH_RUNS"' EXIT
  [[ $stage == check ]] && seconds=350 || seconds=530
  timeout --kill-after=5 $seconds bash launch/h100.sh "$stage" "$results" 2>&1 |
    tee "$results/$stage.log"
  exit
fi

large=--flagfile=launch/flags/large_batch.flags
tiny=${REHEARSE:+--flagfile=launch/flags/rehearsal.flags}

case $stage in
  check)  # The device against the CPU, and throughput.
    python benchmarks/agreement.py bivariate-masked $([[ $tiny ]] || echo general)
    [[ $tiny ]] && size="--presets=small --batch_size=4 --time_limit=0.1" || size=--batch_size=1024
    python -m symdiff_jax.benchmark --suite=throughput $size --output="$results/throughput.jsonl"
    ;;
  general)  # Goes on from the shipped weights. A probe finds how many steps fit in the time.
    train="python -m symdiff_jax.train --preset=general --seed=2 --batch_size=1024"
    train+=" --learning_rate=2e-3 --epoch_steps=1000 ${tiny:---init_from=general}"
    $train --workdir="$SCRATCH_RUNS/probe" $([[ $tiny ]] || echo --max_steps=100)
    speed=$(grep -o 'second": [0-9]*' "$SCRATCH_RUNS/probe/metrics.jsonl" | tail -1 | tr -dc 0-9)
    left=$((470 - SECONDS))
    $train --workdir="$SCRATCH_RUNS/general" --decay_steps=$((speed * (left - 50) / 1024 + 2)) \
      --max_minutes=$((left * 100 / 60))e-2 --export="$results/general.npz"
    cp "$SCRATCH_RUNS/general/metrics.jsonl" "$results/general-metrics.jsonl"
    ;;
  paper)  # The paper-size pair on equal time. Their weights are too large to bring back.
    [[ $tiny ]] && count=4 || count=7000
    EVALUATION="--num_problems=$count --steps=32" \
      bash launch/paper_pair.sh "$SCRATCH_RUNS" $large $tiny --max_minutes=2.5 |
      tee "$results/table-2.md"
    for model in diffusion autoregressive; do
      cp "$SCRATCH_RUNS/$model/metrics.jsonl" "$results/$model-metrics.jsonl"
    done
    ;;
  *) echo "the stages are check, general and paper" >&2; exit 1 ;;
esac
