"""Java PSL's JSON and YAML documents: reading them, and checking the shape of their parts."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

from pslpy.errors import PSLError, suggest, warn
from pslpy.language.model import Argument, Kind, Predicate
from pslpy.language.scope import MAX_ARITY, MAX_NAME
from pslpy.spelling import shown, some

Part = TypeVar("Part")

_LARGEST_JSON = 256 * 2**20  # bytes; it may hold the data too
_LARGEST_YAML = 4 * 2**20
_COMMENT = r"(?:\#|//)[^\n]*+|/\*.*?(?:\*/|\Z)"
_LENIENT = re.compile(
    rf"""(?P<string>"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?)
    |(?P<number>[-+]?\d[\d.]*+(?:[eE][-+]?\d+)?)
    |{_COMMENT}
    |,(?=(?>\s|{_COMMENT})*+[\]}}])""",
    re.VERBOSE | re.DOTALL,
)
_NOUNS: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


@dataclass(frozen=True)
class Node:
    """A part of a document, and the way to it."""

    value: Any
    file: Path
    trail: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}, {self.trail}" if self.trail else str(self.file)

    def error(self, cause: str, fix: str = "") -> PSLError:
        return PSLError(cause, place=self.place, fix=fix)

    def expect(self, kind: type[Part], fix: str = "") -> Part:
        """Its value, which must be of this kind; a missing value is an empty one."""
        if self.value is None:
            return kind()
        if not isinstance(self.value, kind):
            found = _NOUNS.get(type(self.value)) or shown(self.value)
            raise self.error(f"expected {_NOUNS[kind]}, but found {found}", fix)
        return self.value

    def __getitem__(self, key: str) -> "Node":
        trail = f"{self.trail}.{key}" if self.trail else str(key)
        return Node(self.expect(dict).get(key), self.file, trail)

    def item(self, index: int) -> "Node":
        return Node(self.value[index], self.file, f"{self.trail}[{index}]")

    def items(self, fix: str = "") -> list["Node"]:
        return [self.item(i) for i in range(len(self.expect(list, fix)))]

    def only(self, known: Collection[str]) -> "Node":
        for key in self.expect(dict):
            if key not in known:
                raise self.error(f"unknown key {shown(key)}", suggest(str(key), known))
        return self

    def path(self) -> Path:
        if not self.expect(str):
            raise self.error("expected the path of a file")
        return self.file.parent / self.value


def read_document(path: Path, as_yaml: bool) -> Node:
    limit, parse = (_LARGEST_YAML, _parse_yaml) if as_yaml else (_LARGEST_JSON, _parse_json)
    try:
        if (size := path.stat().st_size) <= limit:
            with path.open(encoding="utf-8-sig") as file:
                size = len(text := file.read(size + 1 if size else limit + 1))  # a pipe has no size
        if size > limit:
            cause = f"this is larger than the limit of {limit >> 20} MiB"
            raise PSLError(cause, place=str(path), fix="put the rows in data files, and name those")
        return Node(parse(text, path, partial(_warn_of_repeats, path)), path)
    except UnicodeDecodeError:
        raise PSLError("this is not UTF-8 text", place=str(path), fix="save it as UTF-8") from None
    except RecursionError:
        raise PSLError("this is nested too deeply", place=str(path)) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise PSLError(f"cannot read it: {cause}", place=str(path)) from None


def _warn_of_repeats(path: Path, keys: Iterable[str]) -> None:
    """Else a file of data could go unread without a word."""
    if repeated := [shown(key) for key, uses in Counter(keys).items() if uses > 1]:
        listed = some(repeated[:5], len(repeated))
        warn(f"{path}: of a key given twice only the last counts, as in Java PSL: {listed}")


def _parse_json(text: str, path: Path, check_keys: Callable[[Iterable[str]], None]) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        check_keys(key for key, _ in pairs)
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError:
        strict = _LENIENT.sub(_strict_token, text)
    try:
        return json.loads(strict, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        place = f"{path}:{error.lineno}:{error.colno}"
        raise PSLError(f"this is not valid JSON: {error.msg}", place=place) from None


def _strict_token(found: re.Match[str]) -> str:
    """Strict JSON for a lenient token, on the same lines."""
    token = found[0]
    if found["number"]:
        return re.sub(r"^\+?(-?)0*(?=\d)", r"\1", token).rjust(len(token))
    if not found["string"]:
        return re.sub(r"[^\n]", " ", token)
    swaps = {"\\'": "'", "'": '"', '"': '\\"'} if token[0] == "'" else {"\\'": "'"}
    return re.sub(r"""\\.|['"]""", lambda part: swaps.get(part[0], part[0]), token)


def _parse_yaml(text: str, path: Path, check_keys: Callable[[Iterable[str]], None]) -> Any:
    from pslpy.data.plain_yaml import parse_yaml

    return parse_yaml(text, path, _LARGEST_YAML, check_keys)


def declare(
    heading: object, node: Node, arity: Any, types: Node, default: Kind, force_open: bool
) -> Predicate:
    """The predicate under `Name` or `Name/2`. The three ways to give its arity must agree."""
    found = re.fullmatch(r"\s*(\w+)\s*(?:/\s*(\d{1,9})\s*)?", str(heading), re.ASCII)
    if not found:
        raise node.error(f"{shown(heading)} is not a predicate's name", "write Name or Name/2")
    if len(found[1]) > MAX_NAME:
        raise node.error(f"this name is longer than the limit of {MAX_NAME} characters")
    kinds = [_kind(item) for item in types.items()]
    if arity is not None and not re.fullmatch(r"\d{1,9}", scalar(node["arity"]), re.ASCII):
        raise node.error("the arity must be a whole number")
    arities = {int(given) for given in (found[2], arity, len(kinds) or None) if given is not None}
    if not arities:
        raise node.error(f"{found[1]} has no arity", f"write {found[1]}/2, or give its types")
    if len(arities) > 1:
        raise node.error(
            f"the arity of {found[1]} is given as both {min(arities)} and {max(arities)}"
        )
    if not 1 <= (count := arities.pop()) <= MAX_ARITY:
        raise node.error(f"a predicate takes 1 to {MAX_ARITY} arguments, not {count}")
    arguments = tuple(Argument(kind=kind) for kind in kinds) or (Argument(kind=default),) * count
    return Predicate(found[1], arguments, force_open=force_open)


def _kind(node: Node) -> Kind:
    if node.expect(str) not in get_args(Kind):
        raise node.error(
            f"unknown type {shown(node.value)}", suggest(node.expect(str), get_args(Kind))
        )
    return node.value


def scalar(node: Node) -> str:
    """A string, number or boolean, as Java spells it."""
    if isinstance(node.value, dict | list):
        raise node.error(f"expected text or a number, but found {_NOUNS[type(node.value)]}")
    return str(node.value).lower() if isinstance(node.value, bool) else str(node.value)


def flag(node: Node) -> bool | None:
    if node.value is None:
        return None
    if (text := scalar(node).strip().lower()) not in ("true", "false"):
        raise node.error(f"expected true or false, but found {shown(node.value)}")
    return text == "true"


def refuse_java_classes(node: Node, keys: Collection[str]) -> None:
    for key in keys:
        if node[key].value is not None:
            raise node.error(
                f"`{key}` asks for a Java class, which pslpy cannot run",
                "list the predicate's values as observations, or compute them with functions=",
            )
