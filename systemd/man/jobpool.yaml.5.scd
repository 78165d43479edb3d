jobpool.yaml(5)

# NAME

jobpool.yaml - the pools and tasks of jobpoold

# DESCRIPTION

A YAML map in which everything but *tasks* is optional. Relative paths are
relative to the file. Durations and sizes carry units, as in _250ms_, _1h30m_
and _64MiB_. *jobpoold --check* prints the config with every default filled in.

# EXAMPLE

```
pools:
  default: {core_size: 4, queue_capacity: 1000}
tasks:
  compress:
    command: [gzip, --keep, --, $file]
    params: {file: path}
    timeout: 5m
    retries: 3
```

# THE DAEMON

*socket*, *state_dir*, *error_log*
	Where it listens, stores jobs and logs failures.

*socket_group*
	A group whose members may connect.

*drain_timeout*, *stop_timeout*
	For how long after a stop begins queued jobs start, and running jobs go on.

*keep_succeeded*, *keep_failed*, *max_history*, *max_error_log*
	How long finished jobs are kept, and the sizes at which history is pruned
	and the error log rotates.

*max_queued_bytes*, *max_connections*, *max_connections_per_user*
	Limits past which clients are refused.

*metrics_listen*
	An address and port on which to serve _/metrics_ to Prometheus.

# A POOL

A job gets a new worker if there are fewer than *core_size*. Otherwise it is
queued, up to *queue_capacity*; then it gets a new worker, up to *max_size*;
then *rejection* applies: _abort_, _caller_runs_, _discard_, _discard_oldest_
or _block_.

*growth*
	_queue_first_, as above, or _threads_first_.

*keep_alive*, *allow_core_timeout*
	When an idle worker leaves, and whether core workers do.

*prestart*, *thread_name_prefix*
	Whether core workers start at once, and what their threads are called.

# A TASK

It has one of the first four keys.

*command*
	A list of words, run without a shell. A word that is exactly _$name_ becomes
	that argument.

*shell*
	A script for bash -e -o pipefail. Arguments are environment variables.

*plugin*
	A shared object, with a *function*. With *in_process* it runs inside the
	daemon, which its crash then ends.

*resident*
	A program that is started once per worker and fed job after job. Like a
	plugin's process, it is replaced after *restart_after* jobs.

*params*
	Maps each argument to a type (_string_, _path_, _int_, _number_, _bool_,
	_list_, _json_), or to a map of *type*, *description*, *default*, *pattern*,
	*choices*, *min*, *max* and *allow_dash*.

*timeout*, *kill_grace*
	When a job gets SIGTERM, and how much later SIGKILL.

*retries*, *backoff*, *max_backoff*
	How often a failed job runs again, after a pause that doubles each time.

*idempotent*
	It is safe to run a job again after an interruption.

*max_concurrent*, *max_output*, *max_memory*
	Limits on jobs at once, on each output stream and on a job's memory.

*description*, *pool*, *cwd*, *env*, *user*
	What it is for, and where and as whom it runs. *user* needs a daemon that
	runs as root.

*allow*
	The *users* and *groups* that may run it.

# SEE ALSO

*jobpoold*(8), *jobpool*(1), and _config.md_ in _share/doc/jobpool_, which gives
every default and rule.
