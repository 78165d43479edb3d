# The config of the jobpool system service. Clients can run only the tasks named here.
# After a change:  jobpoold --check && systemctl reload jobpoold
# Commented values are the defaults, or examples where there is no default.

# Only root and the daemon's user can connect, until a group is given access to the socket.
#socket: /run/jobpool/jobpool.sock
#socket_group: www-data
#state_dir: /var/lib/jobpool

# On stop, queued jobs keep starting until drain_timeout; running ones are ended at stop_timeout.
#drain_timeout: 30s
#stop_timeout: 90s

# How long finished jobs and their output are kept.
#keep_succeeded: 1d
#keep_failed: 30d
#max_history: 4GiB

# Prometheus metrics at /metrics.
#metrics_listen: 127.0.0.1:9464

#pools:
#  default:
#    core_size: 4              # default: the number of CPUs
#    max_size: 4               # default: core_size
#    queue_capacity: 1000000
#    rejection: abort          # or caller_runs, discard, discard_oldest, block

tasks:
#  compress:
#    description: Compress one file
#    command: [gzip, --keep, --, $file]
#    params: {file: path}
#    timeout: 10m
#    allow: {groups: [www-data]}
