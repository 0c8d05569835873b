#!/bin/bash
# Runs make for each argument, which is a target and perhaps " TESTS=...", and ends with one count for
# them all. A step that fails does not keep the later ones from running.
set -uo pipefail

passed=0 failed=0 failed_steps=()
log=$(mktemp)
trap 'rm -f "$log"' EXIT

for step; do
	read -r target setting <<<"$step"
	started=$SECONDS
	echo "== make $step"
	make "$target" ${setting:+"$setting"} 2>&1 | tee "$log"
	status=$?
	read -r good _ bad _ < <(grep -E '^[0-9]+ passed, [0-9]+ failed' "$log" | tail -n 1)
	passed=$((passed + ${good:-0}))
	if ((status != 0)); then
		failed=$((failed + (${bad:-0} > 0 ? bad : 1)))
		failed_steps+=("$target")
	fi
	echo "== make $target took $((SECONDS - started)) s"
done

((failed == 0)) || echo "== failed: ${failed_steps[*]}"
echo "$passed passed, $failed failed"
((failed == 0))
