tasks:
  p: {plugin: p.so, function: f, in_process: true}
  r:
    resident: [python3, r.py]
    restart_after: 5
    params: {j: {type: json, default: {a: [1, null, "x", True]}}}
#> {"j": "{\"a\":1e3}"}
#> {"j": "\"\\\"1\\\"\""}
