"""YAML as lists, mappings and words, of bounded size."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml

from pslpy.errors import PSLError
from pslpy.language.statements import MAX_NESTING

_KeyCheck = Callable[[Iterable[str]], None]


class _Loader(yaml.SafeLoader):
    """Measures the document as if its aliases were written out: a few can stand for gigabytes."""

    def __init__(self, text: str, limit: int, check_keys: _KeyCheck) -> None:
        super().__init__(text)
        self._limit, self._size, self._depth = limit, 0.0, 0
        self._sizes: dict[str, float] = {}  # by anchor
        self._check_keys = check_keys

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._size
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise _refusal(event, f"it nests deeper than the limit of {MAX_NESTING}")
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self._size += self._sizes.get(str(event.anchor), math.inf)  # else it holds itself
        else:
            self._size += 1 + len(getattr(event, "value", ""))
            if event.anchor:
                self._sizes[event.anchor] = self._size - before
        if self._size > self._limit:
            limit = self._limit >> 20
            raise _refusal(event, f"its aliases make it larger than the limit of {limit} MiB")
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        self._check_keys(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return node


def _word(loader: Any, node: Any) -> str:
    """As it is written: YAML would make 8 of `010`, and false of `No`."""
    return loader.construct_scalar(node)


for _kind in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _word)


def _refusal(event: Any, cause: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)


def parse_yaml(text: str, path: Path, limit: int, check_keys: _KeyCheck) -> Any:
    try:
        return _Loader(text, limit, check_keys).get_single_data()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else str(path)
        cause = getattr(error, "problem", None) or error
        raise PSLError(f"this is not valid YAML: {cause}", place=place) from None
