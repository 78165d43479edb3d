tasks:
  t:
    command: [~/p, $l, -x, --, $f, $$a, "$n"]
    cwd: caller
    allow: {users: [root, 7], groups: 0}
    params:
      l: {type: list, max: 3, default: [a], allow_dash: no}
      f: {type: path, pattern: '/(a|[^[:space:]x-z]{1,3})*\.?.+$', default: /a.b}
      n: {type: number, min: -1, choices: [1, 2.5], default: 1}
#> {"l": "[\"a\",\"b\"]", "f": "./x", "n": "2.5"}
#> {"l": [{"base64": "/w=="}], "f": {"base64": "/wE="}}
