# Every kind of task. docs/config.md explains each setting.
# Relative paths start from this file's folder.
socket: jobpool.sock
state_dir: state
keep_failed: 14d

# Keys that start with x- are ignored, so they can hold anchors.
x-network: &network
  pool: network
  timeout: 2m
  retries: 3
  backoff: 5s
  idempotent: true

pools:
  default:
    core_size: 4
  network:
    core_size: 2
    max_size: 16
    growth: threads_first
    queue_capacity: 10000
    rejection: block

tasks:
  # A command is a list of words. No shell is involved.
  compress:
    description: Compress one file
    command: [gzip, --keep, --, $file]
    params: {file: path}

  download:
    <<: *network
    description: Fetch a URL into a file
    command: [curl, --fail, --silent, --show-error, --output, $to, --, $url]
    params:
      url: {type: string, pattern: 'https://[^[:space:]]+'}
      to: path

  # jobpool run sh -- ls -l
  sh:
    description: Run any command in the caller's folder
    command: [$argv]
    params:
      argv: {type: list, allow_dash: true}
    cwd: caller
    allow: {}

  # A shell task gets its params as variables.
  top_words:
    description: The most frequent words of a file
    shell: |
      tr -cs '[:alpha:]' '\n' < "$file" | sort | uniq -c | sort -rn | sed -n "1,${count}p"
    params:
      file: path
      count: {type: int, min: 1, max: 1000, default: 10}
    env: {LC_ALL: C}
    max_concurrent: 2

  # A plugin is a C function in a shared library. `make` builds this one.
  echo:
    plugin: ../build/plugins/demo.so
    function: echo

  # A resident is started once per worker, then fed job after job.
  thumbnail:
    resident: [python3, thumbnail.py]
    params:
      image: path
      width: {type: int, choices: [64, 256, 1024], default: 256}
    restart_after: 1000
    timeout: 30s
