"""Runs the benchmarks that docs/performance.md names, and puts their tables in that page.

python -m tests.bench.measure [WORD ...]    only the commands that hold one of the words
"""

import re
import subprocess
import sys
import time

from tests.bench.harness import ROOT

PAGE = ROOT / "docs" / "performance.md"
BLOCK = re.compile(r"^<!-- (\w+[^\n]*?) -->\n.*?^<!-- end -->$", re.M | re.S)


def refill(command, tables):
    """Reads the page afresh and saves it at once, since the whole run is long."""
    filled = f"<!-- {command} -->\n\n{tables.strip()}\n\n<!-- end -->"
    text = PAGE.read_text("utf-8")
    PAGE.write_text(BLOCK.sub(lambda old: filled if old[1] == command else old[0], text), "utf-8")


def main(words):
    failed = []
    for command in BLOCK.findall(PAGE.read_text("utf-8")):
        if words and not any(word in command for word in words):
            continue
        module, *arguments = command.split()
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", f"tests.bench.{module}", *arguments],
            stdout=subprocess.PIPE,
            text=True,
        )
        print(f"{command}: {time.perf_counter() - began:.0f} s", flush=True)
        if done.returncode:
            failed.append(command)
        else:
            refill(command, done.stdout)
    return f"these failed, and keep their old tables: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
