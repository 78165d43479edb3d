# The config of `make demo`, which copies it and the demo plugin into a scratch folder.
socket: jobpool.sock
state_dir: state

pools:
  default:
    core_size: 2
    max_size: 4
    queue_capacity: 4
    rejection: block

tasks:
  compress:
    description: Compress one file
    command: [gzip, --keep, --, $file]
    params: {file: path}
    timeout: 1m
  count:
    description: Count the lines of a compressed file
    shell: zcat -- "$file" | wc -l
    params: {file: path}
  echo:
    description: A plugin function that returns its arguments
    plugin: demo.so
    function: echo
  crash:
    description: A plugin function that crashes
    plugin: demo.so
    function: crash
