#!/usr/bin/env bash
# One night's job: gate the new rows, tune a challenger, gate it, score the new rows, and publish it.
# If a step fails, the published model and scores stay as they were. See docs/nightly.md.
#
#     python examples/nightly/deliver.py build/nightly/flights 1 2 3 4
#     examples/nightly/run.sh build/nightly/flights 4 build/nightly/out
set -euo pipefail
[[ $# == 3 && $2 =~ ^[1-9][0-9]*$ ]] || { echo "Usage: $0 TABLE MONTH OUT" >&2; exit 2; }
table=$1 month=$2 out=$3
night=$out/nights/$month
champion=$out/model.json challenger=$night/challenger.json
new_rows=(--where "month = $month")

# Tonight also answers for the months since the last night that published.
first=$month
if [[ -d $out/published ]]; then
    last=$(find "$out/published" -name '[1-9]*.json' | sed 's|.*/||; s|\.json||' | sort -n | tail -1)
    if ((last > month)); then
        echo "error: Night $last is published, and night $month would replace its model with an older one." >&2
        exit 2
    fi
    first=$((last && last < month ? last + 1 : month))
fi

# Every step reads this one version, whatever is committed while the job runs.
version=$(python -c 'import sys, deltalake; print(deltalake.DeltaTable(sys.argv[1]).version())' "$table")

step() {
    disttree "$@" --config "$(dirname "$0")/job.toml" --table-version "$version" --report "$night/$1.json"
}

# A rename is atomic, so readers see the old model or the new one.
publish() {
    cp "$challenger" "$out/.model.json.new"
    mv "$out/.model.json.new" "$1"
}

# A night that is run again keeps only its checkpoint, so that no report is of an earlier try.
rm -f "$night"/*.json "$night"/*.html

# 1. The drift gate: are the new rows there, and like those that the champion was trained on?
# A month that failed it earlier is checked again, since tonight's model would learn from it.
if [[ -e $champion ]]; then
    for ((each = first; each <= month; each++)); do
        echo "Checking month $each"
        step check "$table" --where "month = $each" --model "$champion"
    done
fi

# 2. Tuning, on the earlier rows only, so that neither model has seen the new ones.
step tune "$table" --where "month < $month" --out "$challenger" --checkpoint "$night/checkpoint"

# 3. The challenger's gate.
evaluate=(evaluate "$challenger" "$table" "${new_rows[@]}" --out "$night/evaluation.html")
if [[ -e $champion ]]; then
    step "${evaluate[@]}" --against "$champion" || {
        code=$?
        # For whoever looks in the morning: the rows on which the two models disagree most.
        step diff "$champion" "$challenger" "$table" "${new_rows[@]}" || true
        exit "$code"
    }
else
    # On the first night the challenger stands in at the drift gate, and has only the floors to clear.
    step check "$table" "${new_rows[@]}" --model "$challenger"
    step "${evaluate[@]}" --require "auc>=0.8" --require "rows>=1000"
fi

# 4. Scoring comes before publishing, since it is likelier to fail. It replaces only these months' partitions.
step predict "$challenger" "$table" --where "month >= $first and month <= $month" --out "$out/scores"

# 5. Publishing, with a copy to go back to.
mkdir -p "$out/published"
publish "$out/published/$month.json"
publish "$champion"
echo "Published $champion, from version $version of $table"
