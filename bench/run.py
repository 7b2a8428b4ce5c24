"""Runs the benchmark's jobs, and prints the measured figures beside their targets."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

import chart
from frame import JOBS, ROOT, Bench, Figure, Skipped, stop_services

# The jobs on files lead the table; the other modules follow by name.
FIRST_MODULES = ["files", "peers"]
HEADER = (
    f"| {'Job':44} | {'Measured':>10} | {'Target':16} | {'':6} | Detail |\n"
    f"|{'-' * 46}|{'-' * 11}:|{'-' * 18}|{'-' * 8}|--------|"
)
MARK = "\n<!-- figures -->\n"


def load_jobs() -> None:
    found = sorted(path.stem for path in Path(__file__).with_name("jobs").glob("[a-z]*.py"))
    for name in FIRST_MODULES + found:
        importlib.import_module(f"jobs.{name}")


def row(figure: Figure) -> str:
    unit = figure.unit if figure.unit in ("×", "%") else f" {figure.unit}"
    bounds = {"at least": figure.at_least, "at most": figure.at_most}
    target = ", ".join(f"{how} {bound:g}{unit}" for how, bound in bounds.items() if bound)
    verdict = "" if not target else "met" if figure.met else "MISSED"
    cells = f"{figure.name:44} | {f'{figure.value:.2f}{unit}':>10} | {target:16} | {verdict:6}"
    return f"| {cells} | {figure.detail} |"


def main() -> int:
    load_jobs()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"default: {' '.join(JOBS)}")
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--weir", type=Path, default=os.environ.get("WEIR", ROOT / "build/weir"))
    parser.add_argument("--data", type=Path, default=ROOT / "build/bench", help="for the input")
    parser.add_argument("--chart", type=Path, help="write the times as SVG")
    parser.add_argument("--page", type=Path, help="put the table and the chart into this page")
    args = parser.parse_args()
    if unknown := [name for name in args.jobs if name not in JOBS]:
        parser.error(f"no job is called {unknown[0]}; there are: {' '.join(JOBS)}")

    data = args.data.resolve()
    data.mkdir(parents=True, exist_ok=True)
    print(HEADER, flush=True)
    figures, failed = [], False
    for name in args.jobs or JOBS:
        os.sync()  # What the last job left to write would delay this one's syncs.
        with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=data) as folder:
            bench = Bench(args.weir.resolve(), data, Path(folder), args.events, args.rounds)
            try:
                for figure in JOBS[name](bench):
                    figures.append(figure)
                    print(row(figure), flush=True)
            except Skipped as reason:
                print(f"| {name:44} | {'skipped':>10} | {'':16} | {'':6} | {reason} |", flush=True)
            except (AssertionError, RuntimeError) as error:
                print(f"{name} FAILED: {error}", file=sys.stderr)
                failed = True
            finally:
                stop_services()
    if args.page and not failed:
        table = "\n".join([MARK, HEADER, *map(row, figures), MARK])
        before, _, after = args.page.read_text().split(MARK)
        args.page.write_text(before + table + after)
        args.chart = args.page.with_suffix(".svg")
    if args.chart:
        args.chart.write_text(chart.draw([figure for figure in figures if figure.seconds]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
