#!/usr/bin/env bash
# Learns a rule table on a Slurm cluster: a job that prepares, an array of shards, and a merge.
#
#   learn.sh SHARDS FOLDER MACHINE [OPTION...]
#   learn.sh 64 run4 risc --max-length 4 --no-constants
#
# The table is FOLDER/rules.csv, and every node must see FOLDER. A job that is killed or runs out
# of time goes back into the queue and resumes. Submitting again also resumes.
#   SYNTH     the program; by default, synth on the path
#   CPUS      for each job (1)
#   RETRIES   how often a job may go back into the queue (10)
#   SBATCH_*  sbatch's own variables, such as SBATCH_PARTITION and SBATCH_TIMELIMIT
set -euo pipefail

submit() {
    if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
        echo "usage: $0 SHARDS FOLDER MACHINE [OPTION...]" >&2
        exit 2
    fi
    local shards=$1 folder=$2 arguments=("$@") prepare array
    mkdir -p -- "$folder"
    job() {
        local step=$1 id
        shift
        id=$(sbatch --parsable --job-name "synth-$step" --cpus-per-task "${CPUS:-1}" \
            --requeue --signal B:USR1@60 --kill-on-invalid-dep yes \
            --output "${folder//%/%%}/$step-%j.log" --open-mode append \
            "$@" "$0" --step "$step" "${arguments[@]}") || exit
        echo "${id%%;*}"
    }
    prepare=$(job prepare)
    array=$(job shard --array "0-$((shards - 1))" --dependency "afterok:$prepare")
    job merge --dependency "afterok:$array"
}

step() {
    local step=$1 shards=$2 folder=$3 machine=$4 index parts=()
    shift 4
    local common=(--isa "$machine" --jobs "${SLURM_CPUS_PER_TASK:-1}")
    case $step in
    prepare)
        resumable "${common[@]}" "$@" --prepare --state "$folder/shared.db"
        ;;
    shard)
        index=$SLURM_ARRAY_TASK_ID
        resumable "${common[@]}" "$@" --shard "$index/$shards" --prepared "$folder/shared.db" \
            --state "$folder/$index.db" -o "$folder/$index.part"
        ;;
    merge)
        for ((index = 0; index < shards; index++)); do parts+=("$folder/$index.part"); done
        resumable merge "${common[@]}" "${parts[@]}" --state "$folder/merge.db" -o "$folder/rules.csv"
        ;;
    esac
}

# Runs synth. USR1 is Slurm's warning of the time limit; TERM is scancel, or a preemption, after
# which Slurm does the requeueing.
resumable() {
    local status=0
    trap : USR1
    trap 'exit 143' TERM
    "${SYNTH:-synth}" "$@" &
    wait $! || status=$?
    if ((status > 128 && ${SLURM_RESTART_COUNT:-0} < ${RETRIES:-10})); then
        sleep 1 # If the whole job is being ended, its TERM arrives now.
        echo "Cut short with status $status: requeueing." >&2
        scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    fi
    exit "$status"
}

if [[ ${1:-} == --step ]]; then step "${@:2}"; else submit "$@"; fi
