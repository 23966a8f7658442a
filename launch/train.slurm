#!/usr/bin/env bash
# Trains on several nodes, with a task for each GPU. Submit it again to resume.
#   sbatch --nodes=4 launch/train.slurm --preset=paper --batch_size=4096 --workdir=runs/paper
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
set -euo pipefail

leader=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
srun python -m symdiff_jax.train --coordinator="$leader:$((20000 + SLURM_JOB_ID % 10000))" "$@"
