#!/bin/sh
# A sweep as a plain shell loop. Run it again to continue after a stop.
#
#   examples/sweep.sh ppo_cartpole runs/rates [key=value ...]
#   RATES="1e-3 3e-3" SEEDS="0 1 2 3 4" JOBS=8 examples/sweep.sh ppo_cartpole runs/rates
set -eu

config=${1:?give a config}
out=${2:?give a folder for the runs}
shift 2

status=0
# Each run is three words, which xargs adds to one `fit`.
for seed in ${SEEDS:-0 1 2}; do
    for rate in ${RATES:-3e-4 1e-3 3e-3}; do
        printf '%s\0' "seed=$seed" "params.learning_rate=$rate" "--out=$out/lr-$rate-seed-$seed"
    done
done | xargs -0 -n 3 -P "${JOBS:-2}" rltrain fit "$config" "$@" --resume --quiet >&2 || status=1

rltrain compare "$out"
exit "$status"
