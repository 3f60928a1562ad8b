#!/bin/bash
# Runs a workflow as a SLURM job:  sbatch run.sbatch /data/news/workflow.toml
# Submit it where `semspace` is on the PATH. `semspace plan` suggests the cores and the memory.
#SBATCH --job-name=semspace
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --output=semspace-%j.log
# A job waits for the earlier ones of its name, which hold the store.
#SBATCH --dependency=singleton

# exec, so that SLURM's signals reach the run and its exit status is the job's.
exec semspace run "${1:?Name the workflow file.}"
