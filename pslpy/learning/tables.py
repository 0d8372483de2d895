"""The file of named arrays beside a learned model. docs/learning.md describes its format."""

import hashlib
import io
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from pslpy.errors import PSLError
from pslpy.language.model import Rule

# Arrays of numbers, or object arrays of text.
Tables = Mapping[str, np.ndarray]

FORMAT = 1
MAX_BYTES = 8 * 2**30  # unpacked
_MANIFEST = "manifest"
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?:#|//).*|/\*(?s:.*?)\*/|\w+|\S""")
_RELEARN = "restore it, or remove the `weights` statement and learn again"


def rule_name(rule: Rule) -> str:
    """What the names of a rule's arrays begin with. It survives changes of weight and layout."""
    return "rule." + hashlib.sha256(" ".join(_tokens(rule)).encode()).hexdigest()[:16]


def _tokens(rule: Rule) -> list[str]:
    tokens = [t for t in _TOKEN.findall(rule.span.text) if not t.startswith(("#", "//", "/*"))]
    return [*rule.per, *tokens[0 if rule.hard else tokens.index(":") :]]


def owners(tables: Iterable[str]) -> set[str]:
    return {".".join(name.split(".")[:2]) for name in tables if name.startswith("rule.")}


def packed(tables: Tables, rules: Iterable[Rule]) -> bytes:
    """The file's content, which is the same for the same tables."""
    owned, names = owners(tables), sorted(tables)
    manifest = {
        "format": FORMAT,
        "rules": {rule_name(rule): rule.span.text for rule in rules if rule_name(rule) in owned},
        "texts": {
            name: {"shape": tables[name].shape, "items": tables[name].ravel().tolist()}
            for name in names
            if tables[name].dtype == object
        },
    }
    arrays: dict = {name: tables[name] for name in names if tables[name].dtype != object}
    arrays[_MANIFEST] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    return content.getvalue()


def read_tables(path: Path, rules: Iterable[Rule]) -> Tables:
    """The arrays in a file, which must have been learned for these rules."""

    def fault(cause: str, fix: str = _RELEARN) -> PSLError:
        return PSLError(cause, place=str(path), fix=fix)

    if not path.is_file():
        raise fault("the model's file of tables is missing", "keep it beside the model")
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
            if sum(member.file_size for member in file.zip.infolist()) > MAX_BYTES:
                raise fault(f"the tables are larger than the limit of {MAX_BYTES >> 30} GiB")
            manifest = json.loads(file[_MANIFEST].tobytes())
            if manifest["format"] > FORMAT:
                cause = (
                    f"the tables have format {manifest['format']}, and this pslpy reads {FORMAT}"
                )
                raise fault(cause, "upgrade pslpy")
            tables = {name: _numbers(file[name]) for name in file.files if name != _MANIFEST}
        tables |= {name: _texts(**entry) for name, entry in manifest["texts"].items()}
        strays = sorted(owners(tables) - set(map(rule_name, rules)))
        learned_for = [manifest["rules"][name] for name in strays]
    except PSLError:
        raise
    except OSError as error:
        raise fault(f"cannot read the tables: {error.strerror or error}") from error
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own
        raise fault("this is not a file of pslpy's tables, or it is damaged") from error
    if learned_for:
        raise fault(f"the tables were learned for a rule that the model lacks: {learned_for[0]}")
    return tables


def _numbers(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("not an array of finite numbers")
    return array


def _texts(shape: list[int], items: list[str]) -> np.ndarray:
    if set(map(type, items)) - {str}:
        raise ValueError("not an array of text")
    return np.array(items, object).reshape(shape)
