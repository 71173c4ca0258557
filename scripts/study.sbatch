#!/bin/bash
# Runs a study as a Slurm job array. Each task has one GPU and one shard.
#
#   sbatch --array=1-16 scripts/study.sbatch study.yaml
#   COMFYUI_PATH=~/ComfyUI sbatch --array=1-16 scripts/study.sbatch paper --output paper-results
#
# With COMFYUI_PATH, each task starts a ComfyUI of its own, for a study of workflows.
# The arguments go to `tpd run`. Submit the same line again to finish what a time limit cut short.
# Optional: COMFYUI_PYTHON (default: .venv/bin/python there), COMFYUI_ARGS, and TPD (default: tpd on the PATH).
#
#SBATCH --job-name=tpd
#SBATCH --array=1-8
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=24:00:00
#SBATCH --output=tpd-%A-%a.log
set -euo pipefail

shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch}
# An array that counts up from 1 makes a split. Any other, such as 3,7, repeats parts of the last one.
if [ "$SLURM_ARRAY_TASK_MIN" = 1 ] && [ "$SLURM_ARRAY_TASK_MAX" = "$SLURM_ARRAY_TASK_COUNT" ]; then
    shard=$shard/$SLURM_ARRAY_TASK_MAX
fi
if [ -z "${COMFYUI_PATH:-}" ]; then
    exec "${TPD:-tpd}" run "$@" --shard "$shard"
fi

comfyui=$COMFYUI_PATH
python=${COMFYUI_PYTHON:-$comfyui/.venv/bin/python}
read -ra comfyui_args <<< "${COMFYUI_ARGS:-}"
log=tpd-$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID-comfyui.log

# Tasks may share a node and an install, so each has its own port, folders and database.
port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
scratch=$(mktemp -d)
"$python" "$comfyui/main.py" --listen 127.0.0.1 --port "$port" --disable-api-nodes \
    --output-directory "$scratch" --temp-directory "$scratch" --database-url sqlite:///:memory: \
    "${comfyui_args[@]}" >> "$log" 2>&1 &
server=$!
trap 'kill "$server" 2> /dev/null || true; rm -rf "$scratch"' EXIT

until (: <> "/dev/tcp/127.0.0.1/$port") 2> /dev/null; do
    kill -0 "$server" 2> /dev/null || { echo "ComfyUI did not start; see $log." >&2; exit 1; }
    sleep 1
done

"${TPD:-tpd}" run "$@" --server "127.0.0.1:$port" --shard "$shard"
