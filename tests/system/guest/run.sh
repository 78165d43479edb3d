#!/bin/bash
# Installs the packages beside it and runs each test_* function of cases.sh under real systemd.
# It rearranges the machine, so `make test-systemd` runs it in a throwaway guest.
set -uo pipefail
[[ $PWD == /payload ]] || exit 2

# shellcheck source=tests/system/guest/support.sh
source ./support.sh
# shellcheck source=tests/system/guest/cases.sh
source ./cases.sh

rm /var/lib/man-db/auto-update # indexing is slow under emulation
dpkg --install ./*.deb >/tmp/log 2>&1 || { cat /tmp/log; exit 1; }
useradd --create-home alice

passed=0 failed=0
mapfile -t cases < <(grep -o '^test_\w*' cases.sh | grep -e "$(<selection)")
for name in "${cases[@]}"; do
    start=$SECONDS since=$(date +%s.%6N)
    (
        set -eE
        trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
        "$name"
    ) >/tmp/log 2>&1
    # shellcheck disable=SC2181  # as the condition of an `if`, the case would ignore set -e
    if (($? == 0)); then
        echo "ok      $name ($((SECONDS - start)) s)"
        ((++passed))
    else
        echo "FAILED  $name"
        tail -n 40 /tmp/log
        journalctl --since "@$since" --lines 30 --output short-monotonic
        ((++failed))
    fi
    reset_machine &>/dev/null
done
echo "$passed passed, $failed failed"
((passed > 0 && failed == 0))
