#!/usr/bin/env bash
# Runs a shard of a suite in each task of an array that counts from 0.
#   sbatch --array=0-11 launch/benchmark.slurm results --suite=feynman --method=symdiff,operon
# Afterwards, join the shards into one file. With that as --output, `benchmark` sums it up.
#SBATCH --array=0-7
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
set -euo pipefail
folder=${1:?give a folder for the results}
shift

mkdir -p "$folder"
python -m symdiff_jax.benchmark --shard="$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
  --output="$folder/shard-$SLURM_ARRAY_TASK_ID.jsonl" "$@"
