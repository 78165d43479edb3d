#!/bin/bash
# They run in this order. Each begins with the service stopped and no jobs.
# shellcheck disable=SC2154  # support.sh sets config and ledger

test_the_package_starts_as_shipped() {
    same "$(unit UnitFileState ActiveState)" 'enabled inactive'
    same "$(systemctl is-enabled jobpoold.socket jobpool-nats | xargs)" 'disabled disabled'
    systemctl start jobpoold
    same "$(ps -o user= "$(unit MainPID)")" jobpool
    same "$(pool .state)" running
    same "$(stat -c '%U %a' /run/jobpool/jobpool.sock /var/lib/jobpool | xargs)" \
        'jobpool 600 jobpool 700'
    systemctl stop jobpoold
    stopped_cleanly
}

test_systemd_analyze_is_silent() {
    local units=(jobpoold.service jobpoold.socket jobpool-nats.service) said
    said=$(systemd-analyze verify "${units[@]}" 2>&1 &&
        XDG_RUNTIME_DIR=/tmp systemd-analyze --user verify jobpoold.service 2>&1 || echo failed)
    same "$said" ''
}

test_a_web_app_runs_its_two_tasks_and_no_more() {
    start 'socket_group: www-data'
    same "$(as www-data jobpool run whoami)" jobpool
    contains "$(as www-data jobpool run echo from=web)" web
    exits 77 as www-data jobpool run sh script=true
    exits 77 as www-data jobpool shutdown
    exits 77 as www-data jobpool show "$(jobpool submit whoami)"
    exits 77 as alice jobpool tasks
}

test_jobs_can_do_ordinary_work_and_inherit_no_privilege() {
    start 'socket_group: www-data'
    jobpool run sh script='touch /srv/work/made /tmp/made'
    rm /srv/work/made /tmp/made
    same "$(jobpool run sh script='id -Gn')" jobpool
    same "$(jobpool run sh script='grep -E "^(CapPrm|CapAmb|NoNewPrivs)" /proc/self/status' |
        cut -f2 | xargs)" '0000000000000000 0000000000000000 0'
    exits 1 jobpool run sh script='env | grep -E "^(NOTIFY|WATCHDOG|INVOCATION|STATE)_"'
}

test_the_status_line_is_live() {
    start
    close_gate
    start_job held
    eventually '1 running' unit StatusText
    open_gate
    eventually '0 running' unit StatusText
}

test_reload_is_synchronous_and_keeps_running_jobs() {
    start
    close_gate
    local id pid
    id=$(start_job held) pid=$(unit MainPID)
    sed -i 's/core_size: 2/core_size: 5/' "$config"
    echo 'socket_group: www-data' >>"$config"
    systemctl reload jobpoold
    same "$(pool .core_size) $(unit MainPID ActiveState)" "5 $pid active"
    as www-data jobpool run whoami
    open_gate
    jobpool wait "$id"
}

test_a_broken_reload_fails_with_the_reason() {
    start
    sed -i 's/core_size: 2/core_sise: 5/' "$config"
    exits 1 systemctl reload jobpoold
    eventually 'did you mean core_size' systemctl status jobpoold
    same "$(pool .core_size) $(unit ActiveState)" '2 active'
    jobpool run whoami
    configure
    systemctl reload jobpoold
}

test_a_broken_start_fails_once_with_the_reason() {
    configure 'stop_timeuot: 5s'
    exits 1 systemctl start jobpoold
    # A unit that is going to start again is "activating (auto-restart)" instead.
    same "$(unit ActiveState SubState ExecMainStatus NRestarts)" 'failed failed 78 0'
    eventually 'did you mean stop_timeout' systemctl status jobpoold
}

test_stop_drains() {
    start 'drain_timeout: 5m' 'stop_timeout: 10m'
    close_gate
    local ids
    mapfile -t ids < <(start_job held; start_job held; jobpool submit held)
    systemctl stop --no-block jobpoold
    eventually shutdown pool .state
    exits 75 jobpool submit whoami
    open_gate
    stopped_cleanly
    same "$(xargs <"$ledger")" "${ids[*]}"
    systemctl start jobpoold
    jobpool wait "${ids[@]}"
}

test_stop_escalates_at_the_daemons_deadline_not_the_units() {
    drop_in jobpoold.service '[Service]' TimeoutStopSec=4
    start 'drain_timeout: 1s' 'stop_timeout: 10s'
    local id began
    id=$(start_job stubborn) began=$SECONDS
    systemctl stop jobpoold
    ((SECONDS - began >= 10))
    stopped_cleanly
    systemctl start jobpoold
    same "$(job "$id" .failure.kind)" interrupted
}

test_immediate_stop_keeps_the_queue() {
    start 'stop_timeout: 1h'
    close_gate
    local running queued
    running=$(start_job held)
    start_job stubborn
    queued=$(jobpool submit whoami)
    systemctl kill --kill-whom=main --signal=QUIT jobpoold
    stopped_cleanly
    systemctl start jobpoold
    jobpool wait "$queued"
    same "$(job "$running" .failure.kind)" interrupted
}

test_restart_under_load_loses_nothing() {
    start 'drain_timeout: 100ms'
    seq 150 | jobpool submit note --each number >/srv/work/ids
    # A client that sends again whatever a restart turned away.
    for number in {151..170}; do
        until jobpool submit --key "$number" note "number=$number"; do sleep 0.2; done
    done >>/srv/work/ids &
    systemctl restart jobpoold
    (($(pool .task_count) > 0))
    systemctl restart jobpoold
    wait
    xargs jobpool wait </srv/work/ids
    same "$(sort -n "$ledger")" "$(seq 170)"
}

test_recovery_from_kill_9() {
    start
    close_gate
    local once again queued
    once=$(start_job held) again=$(start_job held_idempotent) queued=$(jobpool submit whoami)
    kill -9 "$(unit MainPID)"
    eventually '1 active' unit NRestarts ActiveState
    open_gate
    jobpool wait "$again" "$queued"
    same "$(job "$once" .failure.kind)" interrupted
    same "$(xargs <"$ledger")" "$once $again $again"
    same "$(jq -r "select(.job == $once) | .hook" /var/lib/jobpool/errors.jsonl)" recovery
}

test_the_watchdog_is_fed_and_replaces_a_frozen_daemon() {
    drop_in jobpoold.service '[Service]' WatchdogSec=6 TimeoutAbortSec=1
    start
    local fed
    fed=$(unit WatchdogTimestampMonotonic)
    while [[ $(unit WatchdogTimestampMonotonic) == "$fed" ]]; do sleep 0.5; done
    same "$(unit NRestarts ActiveState)" '0 active'
    kill -STOP "$(unit MainPID)"
    eventually '1 active' unit NRestarts ActiveState
    jobpool run whoami
}

outgrow_max_memory() {
    same "$("$@" jobpool run --json eat bytes=200M | jq -r .failure.kind)" oom
    "$@" jobpool run eat bytes=4M
}

test_a_jobs_oom_leaves_the_service_up() {
    start
    close_gate
    local bystander pid
    bystander=$(start_job held) pid=$(unit MainPID)
    outgrow_max_memory
    open_gate
    jobpool wait "$bystander"
    same "$(unit MainPID ActiveState)" "$pid active"
    # Both put a new process into the delegated cgroup.
    systemctl reload jobpoold
    kill -9 "$pid"
    eventually '1 active' unit NRestarts ActiveState
    outgrow_max_memory
}

test_a_config_under_another_prefix_keeps_the_systems_paths() {
    install -D --mode 644 /payload/jobpool.yaml /srv/work/etc/jobpool.yaml
    drop_in jobpoold.service '[Service]' ExecStart= \
        'ExecStart=/usr/bin/jobpoold --config /srv/work/etc/jobpool.yaml'
    systemctl start jobpoold
    systemctl reload jobpoold
    jobpool run whoami
    test -f /var/lib/jobpool/jobs.db
}

test_metrics_are_served() {
    start 'metrics_listen: 127.0.0.1:9464'
    exec 7<>/dev/tcp/127.0.0.1/9464
    printf 'GET /metrics HTTP/1.0\r\n\r\n' >&7
    contains "$(cat <&7)" 'pool="default"'
}

test_a_root_daemon_runs_tasks_as_their_users() {
    start
    local earlier
    earlier=$(jobpool submit whoami)
    jobpool wait "$earlier"
    drop_in jobpoold.service '[Service]' User=root
    configure 'socket_group: www-data'
    sed -i -E 's/^  (whoami|echo|eat):$/&\n    user: alice/' "$config"
    systemctl restart jobpoold
    same "$(jobpool log "$earlier")" jobpool
    same "$(as www-data jobpool run whoami)" alice
    contains "$(as www-data jobpool run echo from=web)" web
    exits 77 as www-data jobpool run note number=1
    outgrow_max_memory
}

test_the_socket_unit_starts_the_service_and_outlives_it() {
    configure 'socket_group: www-data'
    drop_in jobpoold.socket '[Socket]' SocketGroup=www-data SocketMode=0660
    systemctl start jobpoold.socket
    for _ in first again; do
        same "$(unit ActiveState)" inactive
        same "$(as www-data jobpool run whoami)" jobpool
        systemctl reload jobpoold
        systemctl stop jobpoold.service
        stopped_cleanly
    done
}

test_a_client_of_the_socket_unit_waits_out_a_restart() {
    configure 'stop_timeout: 10m'
    systemctl start jobpoold.socket
    close_gate
    start_job held
    systemctl restart --no-block jobpoold.service
    eventually topping unit StatusText
    jobpool run whoami &
    eventually 2 grep -c /run/jobpool/jobpool.sock /proc/net/unix
    open_gate
    wait $!
}

test_the_user_unit() {
    local alice=(as alice env "XDG_RUNTIME_DIR=/run/user/$(id -u alice)")
    as alice install -D --mode 644 /payload/jobpool.yaml ~alice/.config/jobpool/jobpool.yaml
    systemctl start "user@$(id -u alice)"
    "${alice[@]}" systemctl --user enable --now jobpoold
    same "$("${alice[@]}" jobpool run whoami)" alice
    "${alice[@]}" systemctl --user reload jobpoold
    outgrow_max_memory "${alice[@]}"
    "${alice[@]}" systemctl --user stop jobpoold
    same "$("${alice[@]}" systemctl --user show --value --property Result jobpoold)" success
    test -f ~alice/.local/state/jobpool/jobs.db
    systemctl stop "user@$(id -u alice)"
}

test_the_bridge_serves_a_nats_queue() {
    configure
    systemd-run --unit test-nats nats-server --jetstream --addr 127.0.0.1 --port 4333
    eventually 'Server is ready' journalctl --unit test-nats
    echo NATS_URL=nats://127.0.0.1:4333 | install --mode 600 /dev/stdin /etc/jobpool/nats.env
    systemctl start jobpool-nats
    timeout 90 jobpool-nats run --server nats://127.0.0.1:4333 note number=7
    same "$(<"$ledger")" 7
    systemctl stop jobpool-nats
    same "$(systemctl show --value --property Result jobpool-nats)" success
    systemctl stop test-nats
}

test_upgrade_and_removal_keep_the_config_and_the_jobs() {
    start
    local id pid
    id=$(jobpool submit whoami) pid=$(unit MainPID)
    dpkg --install /payload/jobpool_*.deb
    [[ $(unit MainPID) != "$pid" ]]
    jobpool wait "$id"
    dpkg --remove jobpool-nats jobpool
    exits 1 pgrep --list-full --uid jobpool
    grep -q stubborn "$config"
    test -f /var/lib/jobpool/jobs.db
}
