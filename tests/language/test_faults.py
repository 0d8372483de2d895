"""The wording of errors. To review a change: run this file with Python, then `git diff`."""

from pathlib import Path

import pytest

from pslpy.errors import PSLError
from pslpy.language.check import read_model
from pslpy.language.source import Source

GOLDEN = Path(__file__).with_name("faults.golden")
CASES = [
    tuple(part.strip("\n") for part in case.partition("\n---\n")[::2])
    for case in ("\n" + GOLDEN.read_text(encoding="utf-8")).split("\n=== ")[1:]
]


def message(text):
    with pytest.raises(PSLError) as caught:
        read_model([Source("m.psl", text)])
    return str(caught.value)


@pytest.mark.parametrize(("text", "expected"), CASES, ids=[text for text, _ in CASES])
def test_message(text, expected):
    assert message(text) == expected


if __name__ == "__main__":
    blocks = (f"=== {text}\n---\n{message(text)}\n" for text, _ in CASES)
    GOLDEN.write_text("\n".join(blocks), encoding="utf-8")
