jobpoold(8)

# NAME

jobpoold - run jobs in bounded pools, and lose none

# SYNOPSIS

*jobpoold* [*--config* _file_] [*--check*]

# DESCRIPTION

*jobpoold* runs the tasks that its config names, for clients of its Unix socket
such as *jobpool*(1). It stores each job before accepting it, and writes each
failure to its error log. It stays in the foreground and logs to standard error.

# OPTIONS

*--config* _file_
	The config to use; see *jobpool.yaml*(5).

*--check*
	Print the effective config, explain any traps in its pools, and exit.

*--help*, *--version*
	Print the usage or the version, and exit.

# SIGNALS

*SIGTERM*, *SIGINT*
	Accept no more jobs. Queued jobs keep starting until *drain_timeout*, and
	running ones may finish until *stop_timeout*. What has not started runs at
	the next start.

*SIGQUIT*, or a second *SIGTERM* or *SIGINT*
	End running jobs now, and exit.

*SIGHUP*
	Reload the config and reopen the error log. *jobpool reload* does the same,
	waits for it, and fails with the reason.

# EXIT STATUS

0 after a stop; 78 for a bad config, or a store that it must not touch; 1 for
any other failure to start.

# FILES

The system service uses the first of each pair, and a user's daemon the second.

_/etc/jobpool/jobpool.yaml_, _~/.config/jobpool/jobpool.yaml_
	The config.

_/run/jobpool/jobpool.sock_, _$XDG_RUNTIME_DIR/jobpool/jobpool.sock_
	The socket.

_/var/lib/jobpool/_, _~/.local/state/jobpool/_
	The jobs, their output and the error log, _errors.jsonl_.

A user's paths follow *XDG_CONFIG_HOME* and *XDG_STATE_HOME*.

# SEE ALSO

*jobpool*(1), *jobpool.yaml*(5), and the manual in _share/doc/jobpool_, where
_systemd.md_ describes the units.
