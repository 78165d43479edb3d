jobpool-nats(1)

# NAME

jobpool-nats - share jobs between jobpool hosts through NATS JetStream

# SYNOPSIS

*jobpool-nats serve* *--server* _url_ [*--socket* _path_] [_option_...]

*jobpool-nats* *submit*|*run*|*wait*|*show*|*log*|*cancel*|*stats* *--server* _url_ ...

# DESCRIPTION

*serve* is the bridge between a queue and the local *jobpoold*(8). It takes jobs
of the tasks that the daemon lets it run, only while a worker is free, and
publishes each outcome. It reconnects to either side for ever.

When a host is lost, its idempotent jobs run elsewhere. Any other job that it
had claimed fails as _interrupted_, and no other host starts it.

The other commands are those of *jobpool*(1), with the same arguments, output
and exit statuses. Output arrives when the job ends, as far as it fits in one
NATS message. *--priority*, *--after* and *--prometheus* are refused.

# OPTIONS

*--server* _url_[,_url_...]
	The NATS servers; by default *NATS_URL*. A URL may hold a user and password,
	or a token. With *tls://*, TLS is required.

*--queue* _name_
	The queue; by default _jobpool_.

*--creds* _file_
	A NATS credentials file; by default *NATS_CREDS*.

*--tls-ca* _file_, *--tls-cert* _file_, *--tls-key* _file_
	The certificates to trust, and our own with its key; by default *NATS_CA*,
	*NATS_CERT* and *NATS_KEY*. Each makes TLS required.

# OPTIONS OF SERVE

*--socket* _path_
	The daemon's socket; by default found as *jobpool*(1) does.

*--name* _name_
	This host's name in the queue. It must be unique, and the same after a
	restart. By default it is made from the host name, the machine id and the
	socket's path.

*--lost-after* _time_
	How long a silent host keeps its jobs; 20s by default. Give every host the
	same value.

The rest change the queue for every host, and last until changed again.

*--replicas* _n_
	Copies of the queue. A new one has 3 on a cluster, and 1 on a lone server.

*--max-jobs* _n_, *--max-bytes* _size_
	Past these, new jobs are refused. A new queue has 1000000 and 256MiB.

*--keep* _time_
	How long outcomes and keys are kept. A new queue has 7d.

# SIGNALS

On *SIGTERM* or *SIGINT*, *serve* takes no more jobs and waits up to a minute
for those in hand. A second signal, or *SIGQUIT*, stops it at once. Either way
it exits 0, and the jobs go on in the daemon.

# FILES

_/etc/jobpool/nats.env_
	The environment of *jobpool-nats.service*: *NATS_URL*, the other variables
	above, and *OPTIONS* for *serve*.

# SEE ALSO

*jobpool*(1), *jobpoold*(8), and _nats.md_ in jobpool's documentation.
