import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from pslpy.arrays import Flags, Floats, FloatTable, Ints
from pslpy.native.kernel import kernel


class Selection(NamedTuple):
    rows: Ints
    kept: Flags
    scale: float


def row_sum(table, row):
    total = 0.0
    for value in table[row]:
        total += np.exp(value)
    return total


@kernel
def add_rows(table: FloatTable, chosen: Selection, negate: bool, out: Floats) -> float:
    total = 0.0
    for at in range(len(chosen.rows)):
        out[at] = chosen.scale * row_sum(table, chosen.rows[at]) if chosen.kept[at] else 0.0
        total += out[at]
    return -total if negate else total


def arguments(seed):
    rng = np.random.default_rng(seed)
    chosen = Selection(rng.integers(5, size=9, dtype=np.int32), rng.random(9) < 0.6, rng.random())
    return rng.random((5, 3)), chosen, seed % 2 == 0, np.zeros(9)


def test_compiled_calls_match_the_python_function():
    compiled, plain = ([arguments(seed) for seed in range(4)] for _ in range(2))
    assert add_rows.bind(compiled)() == pytest.approx([add_rows.function(*a) for a in plain])
    assert np.allclose([a[-1] for a in compiled], [a[-1] for a in plain])


@pytest.mark.parametrize("table", [np.ones((5, 3), np.float32), np.ones(5), np.ones((3, 5)).T])
def test_a_wrong_array_never_reaches_machine_code(table):
    with pytest.raises(TypeError):
        add_rows(table, *arguments(0)[1:])


SCRIPT = """
import sys
from pslpy.native.kernel import kernel
@kernel
def scaled(number: int) -> int:
    return number * {factor}
print(scaled(7), "numba" in sys.modules)
"""


def test_the_cache_skips_numba_and_notices_change_and_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("PSLPY_CACHE_DIR", str(tmp_path / "cache"))

    def run(factor):
        (tmp_path / "script.py").write_text(SCRIPT.format(factor=factor))
        done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True)
        return done.stdout.decode().strip(), b"compiling" in done.stderr

    assert run(2) == ("14 True", True)
    assert run(2) == ("14 False", False)
    for path in (tmp_path / "cache").glob("*.o"):
        path.write_bytes(path.read_bytes()[:-9])
    assert run(2) == ("14 True", True)
    assert run(3) == ("21 True", True)
