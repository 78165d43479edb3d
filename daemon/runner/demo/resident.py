#!/usr/bin/env python3
"""A resident task that counts words. Put your own work in handle()."""

import json
import sys
import traceback
from typing import Any


def handle(job: dict[str, Any]) -> Any:
    print("counting for job", job["id"])
    return {"words": len(job["args"]["text"].split())}


with open(3, "rb") as jobs, open(4, "w") as replies:
    for line in jobs:
        job = json.loads(line)
        try:
            reply = json.dumps({"id": job["id"], "result": handle(job)})
        except Exception as error:
            traceback.print_exc()
            reply = json.dumps({"id": job["id"], "error": f"{type(error).__name__}: {error}"})
        # The reply ends the job, so its output must be out first.
        sys.stdout.flush()
        sys.stderr.flush()
        print(reply, file=replies, flush=True)
