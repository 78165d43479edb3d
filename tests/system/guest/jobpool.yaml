# The cases append top-level settings to this.
pools:
  default: {core_size: 2}

tasks:
  sh:
    shell: eval "$script"
    params: {script: string}
    allow: {users: [root]}
  echo:
    plugin: /usr/lib/jobpool/plugins/demo.so
    function: echo
    allow: {users: [www-data]}
  whoami:
    command: [id, -un]
    allow: {users: [www-data]}
  # Writes its id in the ledger, then waits for the gate to open.
  held: &held
    shell: echo "$JOBPOOL_JOB_ID" >>/srv/work/ledger; flock --shared /srv/work/gate true
  held_idempotent:
    <<: *held
    idempotent: true
  stubborn:
    shell: trap "" TERM; echo "$JOBPOOL_JOB_ID" >>/srv/work/ledger; setsid sleep 999 & wait
    kill_grace: 1s
  note:
    shell: echo "$number" >>/srv/work/ledger; sleep 0.05
    params: {number: int}
  eat:
    shell: head -c "$bytes" /dev/zero | tail -c "$bytes" >/dev/null
    params: {bytes: string}
    max_memory: 32MiB
