#!/usr/bin/env bash
# Learns a rule table on a Slurm cluster: a job that prepares, an array of shards, and a merge.
#
#   learn.sh SHARDS FOLDER MACHINE [OPTION...]
#   learn.sh 64 run4 risc --max-length 4 --no-constants
#
# The table is FOLDER/rules.csv, and every node must see FOLDER. A job that runs out of time goes
# back into the queue and resumes; so does one that is killed, but only once. One that fails or
# crashes would do so again, and ends the run. Submitting again also resumes.
#   SYNTH     the program; by default, synth on the path
#   CPUS      for each job (1)
#   MEMORY    for each job (8G, or all of the largest node if that is less)
#   RETRIES   how often a job may go back into the queue (10)
#   SBATCH_*  sbatch's own variables, such as SBATCH_PARTITION and SBATCH_TIMELIMIT
set -euo pipefail

submit() {
    if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
        echo "usage: $0 SHARDS FOLDER MACHINE [OPTION...]" >&2
        exit 2
    fi
    local shards=$1 folder=$2 arguments=("$@") memory limit first size prepare after=afterok
    memory=${MEMORY:-${SBATCH_MEM_PER_NODE:-$(default_memory)}}
    limit=$(array_limit)
    mkdir -p -- "$folder"
    job() {
        local step=$1 first=$2 id
        shift 2
        id=$(sbatch --parsable --job-name "synth-$step" --cpus-per-task "${CPUS:-1}" --mem "$memory" \
            --requeue --signal B:USR1@60 --kill-on-invalid-dep yes \
            --output "${folder//%/%%}/$step-%j.log" --open-mode append \
            "$@" "$0" --step "$step" "$first" "${arguments[@]}") || exit
        echo "${id%%;*}"
    }
    prepare=$(job prepare 0)
    for ((first = 0; first < shards; first += limit)); do
        size=$((shards - first < limit ? shards - first : limit))
        after+=:$(job shard "$first" --array "0-$((size - 1))" --dependency "afterok:$prepare")
    done
    job merge 0 --dependency "$after"
}

default_memory() {
    sinfo --noheader --Node --format %m ${SBATCH_PARTITION:+--partition "$SBATCH_PARTITION"} |
        awk '$1 > most { most = $1 } END { print (most && most < 8192 ? most : 8192) "M" }'
}

# The most tasks in one array. Their numbers are limited too, so each array counts from 0.
array_limit() {
    local limit
    limit=$(scontrol show config | grep -Eio '(MaxArraySize|max_array_tasks) *= *[0-9]+' |
        grep -Eo '[0-9]+' | sort -n | sed -n 1p)
    if ((limit == 0)); then
        echo "$0: this cluster allows no job arrays" >&2
        exit 2
    fi
    echo "$limit"
}

step() {
    local step=$1 first=$2 shards=$3 folder=$4 machine=$5 index parts=()
    shift 5
    local common=(--isa "$machine" --jobs "${SLURM_CPUS_PER_TASK:-1}")
    case $step in
    prepare)
        resumable "${common[@]}" "$@" --prepare --state "$folder/shared.db"
        ;;
    shard)
        index=$((first + SLURM_ARRAY_TASK_ID))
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
    local status=0 requeue=false killed=$folder/$SLURM_JOB_ID.killed
    trap 'requeue=true' USR1
    trap 'exit 143' TERM
    "${SYNTH:-synth}" "$@" &
    wait $! || status=$?
    # A second kill is most likely for want of memory, which no further try would mend.
    if [[ ($status == 137 || $status == 143) && ! -e $killed ]]; then
        touch -- "$killed"
        requeue=true
    fi
    if $requeue && ((status != 0 && ${SLURM_RESTART_COUNT:-0} < ${RETRIES:-10})); then
        sleep 1 # If the whole job is being ended, its TERM arrives now.
        echo "Cut short with status $status: requeueing." >&2
        scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    fi
    exit "$status"
}

if [[ ${1:-} == --step ]]; then step "${@:2}"; else submit "$@"; fi
