"""`Model`, and the two ways to get one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pslpy.api.calls import chosen_settings, thread_count, timed, whole_number
from pslpy.api.definition import Definition, define, is_config
from pslpy.data.java_config import read_config
from pslpy.errors import PSLError
from pslpy.inference.settings import METHODS
from pslpy.language.model import Mode
from pslpy.language.source import Source, read_source
from pslpy.progress import Progress, quiet

if TYPE_CHECKING:
    from pslpy.api.program import Program
    from pslpy.api.result import Result


def load(path: str | os.PathLike[str]) -> "Model":
    """The model in a `.psl` file, or in a Java PSL config."""
    if not isinstance(path, str | os.PathLike):
        raise PSLError(f"load takes the path of a model, not a {type(path).__name__}")
    if is_config(path):
        config = read_config(path)
        return Model(define(config.sources("infer"), Path(path), config))
    return Model(define((read_source(path),), Path(path)))


def parse(text: str, name: str = "<model>") -> "Model":
    """The model in `text`. Errors call it `name`."""
    if not isinstance(text, str):
        raise PSLError(f"parse takes the text of a model, not a {type(text).__name__}")
    return Model(define((Source(name, text),)))


class Model:
    """Checked rules. A model never changes, and holds no data."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition

    def __repr__(self) -> str:
        checked = self._definition.checked
        names = ", ".join(predicate.name for predicate in checked.predicates.values())
        return f"<Model of {len(self.rules)} rules over {names}>"

    @property
    def rules(self) -> list[str]:
        """The rules as written, in file order."""
        return [rule.span.text for rule in self._definition.checked.rules if not rule.implied]

    @property
    def weights(self) -> list[float]:
        """The weights of the rules that have one, in file order."""
        return [rule.weight for rule in self._definition.checked.rules if rule.weight is not None]

    def ground(
        self, data: Any = None, *, threads: int | None = None, progress: Progress = quiet
    ) -> "Program":
        """Ground the rules on `data`, to solve them any number of times."""
        seconds: dict[str, float] = {}
        progress("loading", None, "")
        with timed(seconds, "load"):
            loaded = self._definition.load(data, thread_count(threads))
        # SQLAlchemy takes long to import, and a fault in the model or data needs none of it.
        from pslpy.api.program import ground_program

        return ground_program(loaded, seconds, progress)

    def infer(
        self,
        data: Any = None,
        *,
        method: str | None = None,
        output: str | os.PathLike[str] | None = None,
        format: str = "tsv",
        seed: int = 0,
        threads: int | None = None,
        progress: Progress = quiet,
    ) -> "Result":
        """The most probable values of the targets, also saved in the folder `output` if given."""
        chosen_settings(method, self._definition.checked.modes.get("infer", Mode("admm")), METHODS)
        whole_number("seed", seed, 0)
        program = self.ground(data, threads=threads, progress=progress)
        if output is not None:
            program.check_output(output, format)
        result = program.solve(method=method, seed=seed, progress=progress)
        if output is not None and result.status != "infeasible":
            result.save(output, format)
        return result
