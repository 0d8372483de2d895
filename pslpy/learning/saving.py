"""A learned model as text: its own, with the weights replaced, and the name of its tables."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pslpy.atomic import replacing
from pslpy.errors import PSLError
from pslpy.language.model import CheckedModel
from pslpy.language.source import Source, Span, read_source
from pslpy.learning.tables import Tables, packed

_TABLES_NAME = r"[\w-]+\.[0-9a-f]{12}\.npz"


def reweighted(model: CheckedModel, weights: Mapping[int, float]) -> tuple[Source, ...]:
    """The model's sources, with these weights by rule."""
    edits = [
        (span, weight_text(weight))
        for at, weight in weights.items()
        if (span := model.rules[at].weight_span) and weight != model.rules[at].weight
    ]
    return _edited(model.sources, edits)


def weight_text(weight: float) -> str:
    """Exact, and without the plus sign that the language does not allow in an exponent."""
    return repr(float(weight)).replace("+", "")


def joined(texts: Iterable[str]) -> str:
    """Texts one below the other, with the line ends of the first."""
    first, *others = texts
    if not others:
        return first
    end = "\r\n" if "\r\n" in first else "\n"
    parts = [first, *(re.sub(r"\r?\n", end, text) for text in others)]
    return "".join(part if part.endswith("\n") else part + end for part in parts)


def save_model(path: Path, model: CheckedModel, tables: Tables) -> None:
    """Write the model and its tables.

    The tables are named after their content and moved into place first. So at every moment the
    model on disk, old or new, names a file that is there and is its own.
    """
    if not path.name:
        raise PSLError(f"cannot write {path}: it is a folder")
    files, texts = {}, [source.text for source in model.sources]
    if tables or model.weights_file:
        content = packed(tables, model.rules)
        name = f"{_stem(path)}.{hashlib.sha256(content).hexdigest()[:12]}.npz"
        files[path.with_name(name)] = content
        if model.weights_file:
            sources = _edited(model.sources, [(model.weights_file.span, f"'{name}'")])
            texts = [source.text for source in sources]
        else:
            texts.append(f"\nweights '{name}'")
    files[path] = joined(texts).encode()
    earlier = _tables_named_in(path)
    with replacing(list(files)) as drafts:
        for draft, content in zip(drafts, files.values(), strict=True):
            draft.write_bytes(content)
    _remove_unused(path, earlier)


def _edited(sources: Sequence[Source], edits: Sequence[tuple[Span, str]]) -> tuple[Source, ...]:
    by_source: dict[int, list[tuple[int, int, str]]] = {}
    for span, text in edits:
        by_source.setdefault(id(span.source), []).append((span.start, span.end, text))

    def edit(source: Source) -> Source:
        pieces, done = [], 0
        for start, end, text in sorted(by_source.get(id(source), [])):
            pieces += [source.text[done:start], text]
            done = end
        return Source(source.name, "".join(pieces) + source.text[done:])

    return tuple(map(edit, sources))


def _stem(path: Path) -> str:
    return re.sub(r"[^\w-]", "_", path.stem[:50])


def _tables_named_in(path: Path) -> set[str]:
    with suppress(PSLError):
        if path.is_file():
            return set(re.findall(rf"['\"]({_TABLES_NAME})['\"]", read_source(path).text))
    return set()


def _remove_unused(path: Path, earlier: set[str]) -> None:
    """Remove the tables of an earlier save, unless a copy of that model still names them."""
    unused = {name for name in earlier if name.startswith(f"{_stem(path)}.")}
    with suppress(OSError):
        for other in path.parent.iterdir() if unused else ():
            if other == path or ".psl" in other.name.lower():
                unused -= _tables_named_in(other)
        for name in unused:
            path.with_name(name).unlink()
