"""The cost of input that is far past a limit, and of input just within it and a quarter of that.

python -m tests.bench.limits

Each case is a whole `pslpy infer`. Past a limit, its process may map no more than 3 GB.
"""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench.harness import print_table

MIB, CAP = 2**20, 3 * 10**9
REFUSAL = r"limit|too deeply|too large|GB|damaged|stopped after|unexpected `:`"
PRIOR = "observed A(Item)\ntarget T(Item)\n1: A(X) -> T(X)\n"


def model(text, rows=2):
    return {"model.psl": text, "data/A.tsv": "".join(f"{at}\n" for at in range(rows))}


def nested(depth):
    return model(f"{PRIOR}1: {'(' * (depth - 1)}T(X){')' * (depth - 1)}")


def long_rule(atoms):
    return model(f"{PRIOR}1: {' + '.join(['T(X)', *(f'A({at})' for at in range(1, atoms))])} <= 1")


def many_tokens(count):
    return model(f"{PRIOR}1: T(X) <= 1{'+0' * ((count - 7) // 2)}")


def wide(arity, rows=1):
    return model(f"{PRIOR}latent W({', '.join(['Item'] * arity)})", rows)


def long_name(length):
    return model(f"{PRIOR}latent {'N' * length}(Item)")


def domain(values):
    return model(f"{PRIOR}domain Item = 0..{values - 1}")


def large_model(size):
    """Parsing is the job: these rules repeat one another, so only one is ground."""
    rule = "0.5: A(Person) & A(Acquaintance) & T(Person) -> T(Acquaintance) ^2\n"
    return model(PRIOR + rule * ((size - len(PRIOR)) // len(rule)))


def _config(rows):
    predicates = {"A/1": {"observations": rows}, "T/1": {"targets": [["0"]]}}
    return json.dumps({"predicates": predicates, "rules": ["1: !T(X)"]})


def large_config(size, ending="json"):
    rows = [[f"{at:0100}"] for at in range((size - 200) // 106)]
    return {f"model.{ending}": _config(rows)}


def nested_config(depth, ending="json"):
    return {f"model.{ending}": '{"rules": ' + "[" * depth + "]" * depth + "}"}


def aliases(levels):
    lines = [f"a{at + 1}: &a{at + 1} {{<<: [*a{at}, *a{at}]}}" for at in range(levels)]
    return {"model.yaml": "\n".join(["a0: &a0 {k: v}", *lines])}


def tables(size, method=zipfile.ZIP_DEFLATED, stated=None):
    """`size` bytes of zeros, in a member whose size the archive gives as `stated`."""
    manifest = json.dumps({"format": 1, "rules": {}, "texts": {}}).encode()
    with zipfile.ZipFile(content := io.BytesIO(), "w", method, compresslevel=1) as file:
        with file.open("manifest.npy", "w") as member:
            np.save(member, np.frombuffer(manifest, np.uint8))
        with file.open("zeros.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.broadcast_to(0.0, size // 8))
        file.getinfo("zeros.npy").file_size = stated or file.getinfo("zeros.npy").file_size
    return model(PRIOR + "weights 'zeros.npz'") | {"zeros.npz": content.getvalue()}


def product(atoms, rows=100_000):
    body = " & ".join(f"T(X{at})" for at in range(1, atoms))
    return model(f"{PRIOR}1: {body} -> T(X0)", rows)


WITHIN = {  # how to make a case, and the limit of its size
    "nested brackets": (nested, 50),
    "atoms in a rule": (long_rule, 256),
    "tokens in a rule": (many_tokens, 10_000),
    "values in a domain": (domain, 10**6),
    "bytes of a model": (large_model, 4 * MIB),
    "bytes of JSON": (large_config, 256 * MIB),
    "bytes of YAML": (lambda size: large_config(size, "yaml"), 4 * MIB),
}
PAST = {
    "brackets, 2,000,000 deep": lambda: nested(2 * 10**6),
    "a rule of 300,000 atoms": lambda: long_rule(300_000),
    "4 MiB of colons": lambda: model(":" * 4 * MIB),
    "a model of 100 MiB": lambda: large_model(100 * MIB),
    "a domain of 10^17 values": lambda: domain(10**17),
    "JSON, 10,000,000 deep": lambda: nested_config(10**7),
    "YAML, 1,000,000 deep": lambda: nested_config(10**6, "yaml"),
    "YAML aliases for 2^60 values": lambda: aliases(60),
    "tables that unpack to 1.6 GB": lambda: tables(16 * 10**8),
    "tables that hide 1 GB": lambda: tables(10**9, stated=1000),
    "a rule with 10^10 groundings": lambda: product(2),
    "a rule with 10^15 groundings": lambda: product(3),
    "10^15 targets": lambda: wide(3, rows=100_000),
}


def written(folder, files):
    """The path of the model, which is the first of the files."""
    for name, content in files.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder, next(iter(files)))


def measured(make, refused):
    """A forked process would inherit this one's peak, so the program reports its own."""
    script = (
        "import resource, sys; from pslpy.cli.main import main\n"
        f"if {refused}: resource.setrlimit(resource.RLIMIT_AS, ({CAP}, {CAP}))\n"
        "code = main(sys.argv[1:])\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(code)"
    )
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", script, "infer", written(folder, make()), "--json"]
        before = sum(os.times()[2:4])
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = sum(os.times()[2:4]) - before
    assert done.returncode == 2 * refused, done.stderr[-2000:]
    assert not refused or re.search(REFUSAL, done.stderr), done.stderr[-2000:]
    assert "out of memory" not in done.stderr
    return f"{seconds:.1f} s, {int(done.stdout.split()[-1]) // 1000:,} MB"


def main():
    print_table(
        [{"input": name, "refused in": measured(make, True)} for name, make in PAST.items()]
    )
    rows = []
    for name, (make, limit) in WITHIN.items():
        quarter, whole = (measured(partial(make, size), False) for size in (limit // 4, limit))
        rows.append({"size": f"{limit:,} {name}", "a quarter of it": quarter, "all of it": whole})
    print_table(rows)


if __name__ == "__main__":
    main()
