jobpool(1)

# NAME

jobpool - hand jobs to jobpoold, and see what became of them

# SYNOPSIS

*jobpool* [_COMMAND_] [_OPTION_...] [_ARGUMENT_...]

# DESCRIPTION

*jobpool* is the client of *jobpoold*(8). It can run only the tasks that the
daemon's config names. Results go to standard output; warnings and progress go
to standard error. Options may stand anywhere after the command.

# COMMON OPTIONS

*-S*, *--socket* _PATH_
	The daemon's socket. The default is *JOBPOOL_SOCKET*, or else the user's
	daemon and then the system's.

*--json*
	Print JSON, one value on each line.

*-h*, *--help*, *-V*, *--version*
	Describe the program or a command; show the version.

# STARTING JOBS

*run* _TASK_ [_name_=_value_...] [-- _WORD_...]
	Run a job, stream its output and exit as it did. The result of a plugin or
	resident task is printed as JSON. Ctrl-C cancels the job and waits until it
	is gone; a second Ctrl-C leaves at once.

*submit* _TASK_ [_name_=_value_...] [-- _WORD_...]
	Hand over a job, and print its id once it is on disk.

The daemon converts each _value_ to its param's type. _name_:=_JSON_ passes a
typed value. The words after -- fill the task's list param. A pipe or file that
is redirected into this very command becomes the job's input. Both commands take:

*--args* _JSON_
	The arguments as a JSON object.

*-i*, *--stdin*, *-n*, *--no-stdin*, *--stdin-file* _FILE_
	Give the job standard input, whatever that is; leave it alone; give it _FILE_.

*-l*, *--label* _TEXT_
	Free text to find the job by.

*-p*, *--priority* _N_
	Higher starts first. The default is 0.

*-d*, *--delay* _DURATION_, *--at* _TIME_
	Start no sooner than this. _TIME_ is RFC 3339, or local: 18:30, 2030-01-31 18:30.

*-k*, *--key* _TEXT_
	Sent again with the same task and key, it is the same job.

*-a*, *--after* _ID_,...
	Start once these jobs have succeeded.

*submit* also takes:

*-w*, *--wait*
	Wait for the end, and exit as the jobs did. Ctrl-C cancels them.

*-e*, *--each* _NAME_
	One job for each line of standard input, as the param _NAME_. A run that
	stops early says which lines were accepted.

*-0*, *--null*
	Inputs end with NUL, not with a newline.

*--max-fails* _N_
	With *--each --wait*: submit no more once _N_ inputs have failed.

# FOLLOWING JOBS

*wait* [*--timeout* _DURATION_] _ID_...
	Wait for jobs to end, and exit as they did.

*show* _ID_...
	Show jobs in full: why they wait, or how they ended.

*log* [*--follow*] [*--stdout* | *--stderr*] _ID_
	Print the exact output of a job's latest attempt.

*cancel* [*--no-wait*] [*--timeout* _DURATION_] _ID_...
	Cancel jobs, and wait until their processes are gone.

*retry* _ID_... | *--failed* [_FILTER_...]
	Queue failed, cancelled or discarded jobs again, and print their ids.

*list* [*--state* _STATE_] [*--limit* _N_ | *--all*] [*--ids*] [_FILTER_...]
	List jobs, newest first.

A _FILTER_ is *--task* _TASK_, *--pool* _POOL_ or *--label* _TEXT_.

# WATCHING THE DAEMON

*overview*
	The pools, running jobs and recent failures. This is the default command.

*top* [*--interval* _DURATION_]
	The same, live, with throughput graphs. *q* quits.

*errors* [*--follow* | *--summary*] [*--limit* _N_]
	The error log. Its filters are *--task*, *--pool*, *--kind*, *--hook*, *--job*
	and *--since*.

*tasks* [_TASK_]
	The tasks you may run, or one task's params.

*stats* [*--prometheus*]
	Counts and percentiles for each pool and task.

# CHANGING THE DAEMON

These are for root and the daemon's user.

*tune* _POOL_ _name_=_value_...
	Change a pool's settings until the next reload or restart.

*pause* [_POOL_...], *resume* [_POOL_...]
	Stop and resume starting jobs, by default in every pool.

*reload*
	Have the config read again. If it is faulty, the old one keeps serving.

*shutdown* [*--now*] [*--no-wait*]
	Stop the daemon, and wait until it has exited. *--now* ends running jobs.

# EXIT STATUS

For one job, the job's own. With several, 1 if any did not succeed. Otherwise:

[[ 64
:[ Bad usage or arguments
|  69
:  No daemon
|  75
:  The job will never run, so it is safe to send again
|  77
:  Forbidden
|  124
:  The job, or the wait for it, timed out
|  125
:  Anything else, such as a cancelled job or output cut short
|  128+N
:  Signal N ended the job

# ENVIRONMENT

*JOBPOOL_SOCKET*
	The daemon's socket.

*XDG_RUNTIME_DIR*
	A user's daemon listens on jobpool/jobpool.sock in this folder.

*NO_COLOR*
	If not empty, no colour is used.

# EXAMPLES

```
jobpool run report month=2030-01 > report.txt
find . -name '*.log' -print0 | jobpool submit compress --each file -0 --wait
jobpool wait $(jobpool retry --failed --task compress)
```

# SEE ALSO

*jobpoold*(8)
