"""A model as the user gave it, and its meeting with data."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pslpy.acquisition.settings import POLICIES
from pslpy.api.calls import chosen_settings
from pslpy.arrays import Floats
from pslpy.data.dataset import Dataset
from pslpy.data.functions import Function, choose_functions
from pslpy.data.inputs import find_inputs
from pslpy.data.java_config import CONFIG_ENDINGS, JavaConfig, read_config
from pslpy.data.load import load
from pslpy.data.store import Store
from pslpy.data.urls import is_url
from pslpy.errors import PSLError, raise_any
from pslpy.inference.settings import METHODS, Admm, Rgs
from pslpy.language.check import read_model
from pslpy.language.model import CheckedModel, Evaluation, Mode, Predicate
from pslpy.language.modes import mode_error, settings_for
from pslpy.language.source import Source
from pslpy.learning.outcome import Learning
from pslpy.learning.settings import LEARNERS
from pslpy.learning.slots import known_domains, rule_weights
from pslpy.learning.tables import Tables, read_tables
from pslpy.reporting.metrics import check_metrics
from pslpy.resources import Resources

if TYPE_CHECKING:
    from pslpy.grounding.database import Database
    from pslpy.grounding.program import GroundProgram

_METHODS: dict[str, Mapping[str, type]] = {"infer": METHODS, "learn": LEARNERS, "acquire": POLICIES}


@dataclass(frozen=True)
class Loaded:
    """A model with its data, ready to ground."""

    model: CheckedModel
    dataset: Dataset
    evaluations: tuple[Evaluation, ...]
    tables: Tables = field(default_factory=dict)
    functions: Mapping[str, Function] = field(default_factory=dict)

    def database(self, *, learning: bool = False) -> "Database":
        from pslpy.grounding.targets import build_database

        with self.dataset.store.joining():
            return build_database(
                self.model,
                self.dataset,
                learning=learning,
                known_domains=known_domains(self.dataset.store, self.tables),
                functions=self.functions,
            )

    def weights(self, program: "GroundProgram") -> list[Floats]:
        """The model's weights for each rule of `program`."""
        return rule_weights(program, self.tables)


@dataclass(frozen=True)
class Definition:
    sources: tuple[Source, ...]
    checked: CheckedModel
    path: Path | None = None  # the file it came from
    config: JavaConfig | None = None
    tables: Tables = field(default_factory=dict)
    learning: Learning | None = None  # how its weights came about, if just now

    def load(
        self,
        data: Any,
        resources: Resources | None = None,
        phase: str = "infer",
        *,
        functions: Any = None,
        provided: Collection[str] = (),
    ) -> Loaded:
        """Read `data`, or else the config's own, or else the folder `data` beside the model."""
        _require_rules(self)
        config, model = self.config, self.checked
        if is_config(data):
            config, data = read_config(data), None
        own_data = data is None and config is self.config and config is not None
        if data is None and config:
            inputs = config.inputs(phase)
        else:
            inputs = find_inputs(self._own_folder() if data is None else data, model)
        if inputs.predicates is not None and not own_data:
            model = check(self.sources, inputs.predicates)
        written = {evaluation.predicate for evaluation in model.evaluations}
        configured = config.evaluations(phase) if config else ()
        evaluations = (*model.evaluations, *(e for e in configured if e.predicate not in written))
        chosen = choose_functions(model, functions)
        dataset = load(inputs, model, Store(resources), computed=[*chosen, *provided])
        return Loaded(model, dataset, evaluations, self.tables, chosen)

    def _own_folder(self) -> Path:
        if self.path is None:
            raise PSLError("this model has no data of its own", fix="pass a folder or a dict")
        folder = self.path.parent / "data"
        if not folder.is_dir():
            raise PSLError(
                f"there is no folder {folder} beside the model",
                fix="put the data there, or name it with --data",
            )
        return folder


def inference_settings(model: CheckedModel, method: str | None) -> Admm | Rgs:
    """What a call's `method` names, or else the model's own mode."""
    settings = chosen_settings(method, model.modes.get("infer", Mode("admm")), METHODS)
    if not isinstance(settings, Rgs):
        refuse_structures(model, "admm", "add `infer rgs`, or pass --method rgs")
    return settings


def search_settings(model: CheckedModel) -> Rgs:
    return chosen_settings(None, model.modes["infer"], METHODS) if model.searched else Rgs()


def refuse_structures(model: CheckedModel, method: str, fix: str) -> None:
    for predicate in model.predicates.values():
        if shape := predicate.structure:
            raise mode_error(shape, f"{method} cannot keep {predicate.name} a {shape.name}", fix)


def is_config(path: Any) -> bool:
    return (
        isinstance(path, str | os.PathLike)
        and Path(path).suffix.lower() in CONFIG_ENDINGS
        and not os.path.isdir(path)
        and not is_url(path)
    )


def define(
    sources: tuple[Source, ...], path: Path | None = None, config: JavaConfig | None = None
) -> Definition:
    checked = check(sources, config.predicates if config else None)
    tables: Tables = {}
    if named := checked.weights_file:
        home = Path(named.span.source.name)
        folder = (home if os.path.isfile(home) else path).parent if path else Path()
        tables = read_tables(folder / named.text, checked.rules)
    definition = Definition(sources, checked, path, config, tables)
    if not (config and config.own_sources("learn")):
        _require_rules(definition)
    return definition


def _require_rules(definition: Definition) -> None:
    if not definition.checked.rules:
        place = str(definition.path or definition.sources[0].name)
        raise PSLError("the model has no rules", place=place, fix="add one, such as `1: !Buy(P)`")


def check(sources: tuple[Source, ...], given: Mapping[str, Predicate] | None) -> CheckedModel:
    """Read a model, and check the names in it that the language leaves to later stages."""
    model, faults = read_model(sources, given), []
    for keyword, mode in model.modes.items():
        try:
            settings_for(mode, _METHODS[keyword])
        except PSLError as fault:
            faults.append(fault)
    for evaluation in model.evaluations:
        try:
            check_metrics(evaluation.metrics, model.predicates[evaluation.predicate])
        except PSLError as fault:
            faults.append(fault)
    try:
        choose_functions(model)
    except PSLError as fault:
        faults.append(fault)
    raise_any(faults)
    return model
