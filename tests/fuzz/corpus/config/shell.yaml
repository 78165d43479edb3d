---
x-d: &d {retries: 2, backoff: 2 s, timeout: none, max_memory: 64M}
tasks:
  s:
    <<: [*d]
    shell: |
      echo "$i"
    env: {A: 1, B: "é\t"}
    params: {i: int, b: {type: bool, default: on}, s: {choices: [a, "-b"], default: a}}
#> {"i": " 7", "b": "no", "s": "-b"}
#> {"i": 3.0}
