#!/usr/bin/env bash
# Train, gate and publish. If any step fails, the published model stays as it was.
#
#     make demo && PATH=.venv/bin:$PATH examples/nightly/run.sh build/flights/data build/nightly
#
# Run it again after a kill, and training resumes from its last level.
set -euo pipefail
data=$1 out=$2
config=(--config "$(dirname "$0")/job.toml")

disttree train "$data" "${config[@]}" --out "$out/candidate.json" \
    --checkpoint "$out/checkpoint" --report "$out/reports/train.json"

# Exits with 3 if the candidate misses a requirement in job.toml.
disttree evaluate "$out/candidate.json" "$data" "${config[@]}" --report "$out/reports/evaluate.json"

# A rename is atomic, so readers see the old model or the new one. In S3, copy the object instead.
mv "$out/candidate.json" "$out/model.json"
echo "Published $out/model.json"
