socket: ~/s
socket_group: root
drain_timeout: 1h30m
keep_failed: forever
max_history: 1.5 GB
metrics_listen: '[::1]:9464'
pools:
  a: &a {core_size: 1, max_size: 8, queue_capacity: 2, rejection: caller_runs, prestart: yes}
  b: {<<: *a, queue_capacity: unbounded, thread_name_prefix: "b-", growth: queue_first}
tasks: {}
#> {"core_size": "3", "keep_alive": "0s", "allow_core_timeout": false}
#> {"rejection": "discard_oldest", "queue_capacity": 0}
