#!/bin/bash
# What the cases share. A check that fails ends its case.

config=/etc/jobpool/jobpool.yaml
ledger=/srv/work/ledger

same() {
    [[ $1 == "$2" ]] || { echo "line ${BASH_LINENO[0]}: got '$1', expected '$2'" >&2; return 1; }
}

contains() {
    [[ $1 == *"$2"* ]] || { echo "line ${BASH_LINENO[0]}: no '$2' in '$1'" >&2; return 1; }
}

# exits STATUS COMMAND...
exits() {
    local status=0
    "${@:2}" || status=$?
    same "$status" "$1"
}

# eventually TEXT COMMAND...: waits for the command's output to contain TEXT.
eventually() {
    local deadline=$((SECONDS + 90)) output
    until output=$("${@:2}" 2>&1 || :) && [[ $output == *"$1"* ]]; do
        ((SECONDS < deadline)) || { echo "line ${BASH_LINENO[0]}: still '$output'" >&2; return 1; }
        sleep 0.2
    done
}

# unit PROPERTY...: their values for the system service, on one line.
unit() {
    local property
    for property; do systemctl show --value --property "$property" jobpoold; done | xargs -d '\n'
}

# job ID FILTER
job() {
    jobpool show --json "$1" | jq -r "$2"
}

pool() {
    jobpool stats --json | jq -r ".pools.default | $1"
}

as() {
    setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups --reset-env "${@:2}"
}

# drop_in UNIT LINE...
drop_in() {
    mkdir -p "/run/systemd/system/$1.d"
    printf '%s\n' "${@:2}" >"/run/systemd/system/$1.d/test.conf"
    systemctl daemon-reload
}

# configure [LINE...]
configure() {
    { cat /payload/jobpool.yaml; printf '%s\n' "$@"; } >"$config"
    install --directory --mode 777 /srv/work
    install --mode 666 /dev/null "$ledger"
}

start() {
    configure "$@"
    systemctl start jobpoold
}

close_gate() {
    exec 8>/srv/work/gate
    flock 8
}

open_gate() {
    flock --unlock 8
}

# Prints the id of a new job of this task, once its process runs.
start_job() {
    local id
    id=$(jobpool submit "$1")
    eventually "$id" grep -x "$id" "$ledger"
    echo "$id"
}

stopped_cleanly() {
    eventually inactive unit ActiveState
    same "$(unit Result)" success
    exits 1 pgrep --list-full --uid jobpool
}

reset_machine() {
    systemctl kill --signal KILL jobpoold
    systemctl stop jobpoold.socket jobpoold.service jobpool-nats.service
    systemctl reset-failed
    rm -rf /var/lib/jobpool /run/jobpool /srv/work
    if rm -r /run/systemd/system/jobpool*.d; then systemctl daemon-reload; fi
}
