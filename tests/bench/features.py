"""Measures jobpool's features at scale and prints a Markdown table. See docs/performance.md."""

import sys
import traceback
from functools import partial

import budgets
import growth
import rig

BENCHMARKS = {
    **budgets.BENCHMARKS,
    **{name: partial(growth.measure, case) for name, case in growth.CASES.items()},
}


def main() -> None:
    options = rig.parser_for(__doc__, BENCHMARKS.keys()).parse_args()
    machine = rig.prepare(options.scratch)
    broken = []
    rig.print_heading("Benchmark", "What", "Measured", "Target", "Met")
    for name in options.names:
        try:
            for figure in BENCHMARKS[name](options.scale):
                met = rig.verdict(figure.met) if figure.target else ""
                rig.print_line([f"`{name}`", figure.what, figure.measured, figure.target, met])
        except Exception:  # the others still have something to tell
            traceback.print_exc()
            rig.print_line([f"`{name}`", "", "did not complete", "", rig.verdict(False)])
            broken.append(name)
    print(f"\nAt scale {options.scale:g} on {machine}")
    if broken:
        sys.exit(f"did not complete: {', '.join(broken)}")


if __name__ == "__main__":
    main()
