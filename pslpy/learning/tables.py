"""The file of named arrays beside a learned model. docs/learning.md describes its format."""

import hashlib
import io
import json
import os
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from pslpy.errors import PSLError
from pslpy.language.model import Rule
from pslpy.language.syntax import MAX_NUMBER
from pslpy.resources import available_memory

# Arrays of numbers, or object arrays of text.
Tables = Mapping[str, np.ndarray]

FORMAT = 1
MAX_BYTES = 8 * 2**30  # unpacked
_MANIFEST = "manifest"
_BYTES_A_NUMBER_BYTE, _BYTES_A_TEXT_BYTE = 2, 16  # of memory, while the file is read
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks others whole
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

    if not os.path.isfile(path):
        raise fault("the model's file of tables is missing", "keep it beside the model")
    try:
        with zipfile.ZipFile(path) as file:
            members = {member.filename.removesuffix(".npy"): member for member in file.infolist()}
            if cause := _too_large(members):
                raise fault(cause, "")
            manifest = json.loads(_array(file, members.pop(_MANIFEST)).tobytes())
            if manifest["format"] > FORMAT:
                cause = (
                    f"the tables have format {manifest['format']}, and this pslpy reads {FORMAT}"
                )
                raise fault(cause, "upgrade pslpy")
            tables = {name: _array(file, member) for name, member in members.items()}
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


def _too_large(members: Mapping[str, zipfile.ZipInfo]) -> str:
    size = sum(member.file_size for member in members.values())
    if size > MAX_BYTES:
        return f"the tables are larger than the limit of {MAX_BYTES >> 30} GiB"
    needed = _BYTES_A_NUMBER_BYTE * size + _BYTES_A_TEXT_BYTE * members[_MANIFEST].file_size
    if needed > (memory := available_memory()):
        return (
            f"the tables need {needed / 1e9:,.1f} GB of memory, and there are {memory / 1e9:,.1f}"
        )
    return ""


def _array(file: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """No more is unpacked than the member's stated size, whatever it holds."""
    if member.compress_type not in _BOUNDED_METHODS:
        raise ValueError("not packed as NumPy packs")
    with file.open(member) as stream:
        content = io.BytesIO(stream.read(member.file_size))
    array = np.lib.format.read_array(content, allow_pickle=False)
    if array.dtype.kind not in "biuf" or not are_bounded(array):
        raise ValueError("not an array of usable numbers")
    return array


def are_bounded(numbers: np.ndarray) -> bool:
    """Whether a model's text could hold each of them."""
    return (
        float(numbers.min(initial=0)) >= -MAX_NUMBER and float(numbers.max(initial=0)) <= MAX_NUMBER
    )


def _texts(shape: list[int], items: list[str]) -> np.ndarray:
    if set(map(type, items)) - {str}:
        raise ValueError("not an array of text")
    return np.array(items, object).reshape(shape)
