"""`Model`, and the two ways to get one."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from pslpy.api.calls import choose_resources, timed, whole_number
from pslpy.api.definition import Definition, define, inference_settings, is_config
from pslpy.data.java_config import read_config
from pslpy.data.urls import refuse_url
from pslpy.errors import PSLError
from pslpy.language.source import Source, read_source
from pslpy.learning.outcome import Learning
from pslpy.progress import Progress, quiet
from pslpy.resources import Options, Resources

if TYPE_CHECKING:
    import pandas as pd

    from pslpy.acquisition.supply import Provider
    from pslpy.api.check import Check
    from pslpy.api.program import Program
    from pslpy.api.purchases import BudgetResult
    from pslpy.api.result import Result
    from pslpy.reporting.scoring import Metrics

Functions = Mapping[str, Callable[..., Any]] | None
Providers = Mapping[str, "Callable[[list[str]], Any] | Provider"] | None


def load(path: str | os.PathLike[str]) -> "Model":
    """The model in a `.psl` file, or in a Java PSL config."""
    if not isinstance(path, str | os.PathLike):
        raise PSLError(f"load takes the path of a model, not a {type(path).__name__}")
    refuse_url(path, "a model file")
    if Path(path).suffix.lower() == ".data":
        fix = f"name the .psl file, and give this as its data: --data {path}"
        raise PSLError("this file lists data, and holds no rules", place=str(path), fix=fix)
    if is_config(path):
        config = read_config(path)
        return Model(define(config.sources("infer"), Path(path), config))
    return Model(define((read_source(path),), Path(path)))


def parse(text: str, name: str = "<model>") -> "Model":
    """The model in `text`. Errors call it `name`."""
    if not isinstance(text, str):
        raise PSLError(f"parse takes the text of a model, not a {type(text).__name__}")
    return Model(define((Source(name, text),)))


def _connected(**options: Unpack[Options]) -> Resources:
    """A call's resources. A cluster that cannot serve is refused now, before the data are read."""
    resources = choose_resources(**options)
    if resources.cluster is not None:
        from pslpy.cluster.connection import connect

        connect(resources)
    return resources


def _saved(check: Callable, solve: Callable[[], "Result"], output: Any, format: str) -> "Result":
    if output is not None:
        check(output, format)
    result = solve()
    if output is not None and result.status != "infeasible":
        result.save(output, format)
    return result


class Model:
    """Checked rules. A model never changes, and holds no data."""

    def __init__(self, definition: Definition, *, saved: Definition | None = None) -> None:
        self._definition = definition
        self._saved = saved or definition  # after learning, a config's `infer` rules are left out

    def __repr__(self) -> str:
        checked = self._definition.checked
        names = ", ".join(predicate.name for predicate in checked.predicates.values())
        return f"<Model of {len(self.rules)} rules over {names}>"

    def _repr_html_(self) -> str:
        from pslpy.reporting.html import model_html

        return model_html(self._definition.checked)

    @property
    def rules(self) -> list[str]:
        """The rules as written, in file order."""
        return [rule.span.text for rule in self._definition.checked.rules if not rule.implied]

    @property
    def weights(self) -> list[float]:
        """The weights of the rules that have one, in file order."""
        return [rule.weight for rule in self._definition.checked.rules if rule.weight is not None]

    @property
    def costs(self) -> dict[str, float]:
        """What one part costs, for each predicate that has to be bought."""
        checked = self._definition.checked
        return {checked.predicates[key].name: cost.amount for key, cost in checked.costs.items()}

    @property
    def learning(self) -> Learning | None:
        """How learning went, for a model that `learn` returned."""
        return self._definition.learning

    def table(self, rule: int) -> "pd.DataFrame":
        """The learned weights of a `per` rule: a column for each variable, then `weight`."""
        from pslpy.api.learned import weight_frame

        number = whole_number("a rule's number", rule, 0, len(self.rules) - 1)
        return weight_frame(self._definition, number)

    def with_table(self, rule: int, table: Any) -> "Model":
        """This model with other weights for a `per` rule, in the form that `table` gives."""
        from pslpy.api.learned import with_infer_rules, with_weight_frame

        number = whole_number("a rule's number", rule, 0, len(self.rules) - 1)
        saved = with_weight_frame(self._saved, number, table)
        return Model(with_infer_rules(saved) if saved.learning else saved, saved=saved)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, and its tables beside it."""
        from pslpy.api.learned import model_path
        from pslpy.learning.saving import save_model

        save_model(model_path(path), self._saved.checked, self._saved.tables)

    def check(
        self,
        data: Any = None,
        *,
        functions: Functions = None,
        progress: Progress = quiet,
        **resources: Unpack[Options],
    ) -> "Check":
        """The faults of the model on `data`, and the size of its grounding, which is not kept."""
        from pslpy.api.check import check_model

        chosen = choose_resources(**resources)
        return check_model(
            lambda: self._definition.load(data, chosen, functions=functions, provided=self.costs),
            progress,
        )

    def evaluate(
        self,
        predictions: str | os.PathLike[str],
        data: Any = None,
        *,
        functions: Functions = None,
        **resources: Unpack[Options],
    ) -> "Metrics":
        """Score the values saved in the folder `predictions` against the truth in `data`."""
        from pslpy.api.evaluate import evaluate_folder

        refuse_url(predictions, "the folder of predictions")
        loaded = self._definition.load(
            data, choose_resources(**resources), functions=functions, provided=self.costs
        )
        return evaluate_folder(loaded, predictions)

    def learn(
        self,
        data: Any = None,
        *,
        method: str | None = None,
        validation: Any = None,
        output: str | os.PathLike[str] | None = None,
        report: str | os.PathLike[str] | None = None,
        functions: Functions = None,
        providers: Providers = None,
        seed: int = 0,
        progress: Progress = quiet,
        **resources: Unpack[Options],
    ) -> "Model":
        """A model whose weights fit the truth in `data`, also saved as `output` if given."""
        from pslpy.api.learned import model_path, with_infer_rules, write_report
        from pslpy.api.learning import Request, learn, learning_definition
        from pslpy.learning.checkpoints import checkpoints_for

        path = None if output is None else model_path(output)
        seed, chosen = whole_number("seed", seed, 0), _connected(**resources)
        before = learning_definition(self._saved)
        with checkpoints_for(path) as checkpoints:
            request = Request(
                data, validation, method, functions, seed, chosen, progress, path, checkpoints
            )
            if self.costs or providers is not None:
                from pslpy.api.policies import learn_with_costs

                after = learn_with_costs(before, request, providers)
            else:
                after = learn(before, request)
            learned = Model(with_infer_rules(after), saved=after)
            if path and after.learning and not after.learning.failed:
                learned.save(path)
        if report is not None:
            write_report(report, before, after)
        return learned

    def ground(
        self,
        data: Any = None,
        *,
        method: str | None = None,
        functions: Functions = None,
        progress: Progress = quiet,
        **resources: Unpack[Options],
    ) -> "Program":
        """Ground the rules on `data`, to solve them any number of times, by `method` if given."""
        settings = inference_settings(self._definition.checked, method)
        seconds: dict[str, float] = {}
        chosen = _connected(**resources)
        progress("loading", None, "")
        with timed(seconds, "load"):
            loaded = self._definition.load(data, chosen, functions=functions)
        # Imported late: a fault in the model or the data needs neither grounder nor solver.
        from pslpy.api.program import ground_program

        return ground_program(loaded, settings, seconds, progress)

    def infer(
        self,
        data: Any = None,
        *,
        method: str | None = None,
        output: str | os.PathLike[str] | None = None,
        format: str = "tsv",
        functions: Functions = None,
        providers: Providers = None,
        budget: float | None = None,
        cost: float | None = None,
        deadline: float | None = None,
        seed: int = 0,
        progress: Progress = quiet,
        **resources: Unpack[Options],
    ) -> "Result":
        """The most probable values of the targets, also saved in the folder `output` if given."""
        whole_number("seed", seed, 0)
        limits = {"budget": budget, "cost": cost, "deadline": deadline}
        if self.costs or providers or any(limit is not None for limit in limits.values()):
            from pslpy.api.budgets import Order, Trip

            chosen = _connected(**resources)
            order = Order(data, providers, limits, method, functions, seed, chosen, progress)
            trip = Trip(self._definition, order)
            return _saved(
                trip.check_output, cast(Callable[[], "Result"], trip.last), output, format
            )
        program = self.ground(
            data, method=method, functions=functions, progress=progress, **resources
        )
        solve = partial(program.solve, seed=seed, progress=progress)
        try:
            return _saved(program.check_output, solve, output, format)
        except BaseException:
            program._release()
            raise

    def steps(
        self,
        data: Any = None,
        *,
        providers: Providers = None,
        budget: float | None = None,
        cost: float | None = None,
        deadline: float | None = None,
        method: str | None = None,
        functions: Functions = None,
        seed: int = 0,
        progress: Progress = quiet,
        **resources: Unpack[Options],
    ) -> Iterator["BudgetResult"]:
        """The answer before any purchase, and after each step. A step is bought when asked for."""
        from pslpy.api.budgets import Order, Trip

        limits = {"budget": budget, "cost": cost, "deadline": deadline}
        chosen = _connected(**resources)
        order = Order(data, providers, limits, method, functions, seed, chosen, progress)
        return iter(Trip(self._definition, order))
