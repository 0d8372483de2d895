"""The Lark parser of grammar/psl.lark, cached because building it takes longer than most runs."""

import contextlib
import functools
import zlib

import lark

from pslpy.atomic import replacing
from pslpy.errors import PSLError
from pslpy.locations import bundled, cache_folder

_STARTS = ["statement", "mode", "stray"]


@functools.cache
def load_parser() -> lark.Lark:
    grammar = (bundled("grammar") / "psl.lark").read_text(encoding="utf-8")
    folder = cache_folder()
    if folder is None:
        return _build(grammar)
    path = folder / f"parser-{lark.__version__}-{zlib.crc32(f'{_STARTS}{grammar}'.encode()):08x}"
    # A damaged file can fail in any way, and the cure is always to build it again.
    with contextlib.suppress(Exception), path.open("rb") as file:
        return lark.Lark.load(file)
    parser = _build(grammar)
    # Lark's own `cache` option writes in place, where another process could read half a file.
    with contextlib.suppress(PSLError), replacing([path]) as (draft,), draft.open("wb") as output:
        parser.save(output)
    return parser


def _build(grammar: str) -> lark.Lark:
    return lark.Lark(grammar, parser="lalr", lexer="basic", start=_STARTS, keep_all_tokens=True)
