"""Java PSL's runtime config: its predicates, and the rules, data and options of each phase."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pslpy.data.documents import Node, declare, flag, read_document, refuse_java_classes, scalar
from pslpy.data.files import TextFile
from pslpy.data.java_options import (
    LEARNERS,
    Options,
    class_name,
    evaluator_metrics,
    ignored_note,
    read_options,
    switch,
)
from pslpy.data.objects import RowList
from pslpy.data.tables import PARTITIONS, Inputs, Slot, Table
from pslpy.errors import PSLError, raise_any, suggest, warn
from pslpy.language.model import Evaluation, Kind, Mode, Predicate
from pslpy.language.source import Source, read_source
from pslpy.spelling import shown

CONFIG_ENDINGS = (".json", ".yaml", ".yml")
PHASES = ("learn", "validation", "infer")
_SWITCHES = {
    "learn": "runtime.learn",
    "validation": "runtime.validation",
    "infer": "runtime.inference",
}
_PREDICATE_KEYS = (
    *("arity", "types", "name", "force-open", "options", "function", "type", "evaluations"),
    *PARTITIONS,
)


@dataclass(frozen=True)
class JavaConfig:
    path: Path
    predicates: Mapping[str, Predicate]
    phases: tuple[str, ...]  # those that Java PSL would run, in order
    # Each of these is keyed by phase, and all but the last also by "all".
    _rules: Mapping[str, Node]
    _options: Mapping[str, Options]
    _tables: Mapping[str, Mapping[Slot, tuple[Table, ...]]]
    _evaluations: Mapping[str, tuple[Evaluation, ...]]

    def sources(self, phase: str) -> tuple[Source, ...]:
        """The shared rules, then those of the phase."""
        return (*_sources(self._rules["all"]), *self.own_sources(phase))

    def own_sources(self, phase: str) -> tuple[Source, ...]:
        """The rules of the phase's block alone: after learning, inference adds them."""
        return _sources(self._rules[_checked(phase)])

    def inputs(self, phase: str) -> Inputs:
        shared, own = self._tables["all"], self._tables[_checked(phase)]
        return Inputs(
            {slot: shared.get(slot, ()) + own.get(slot, ()) for slot in {**shared, **own}},
            str(self.path),
            self.predicates,
            java=True,
            skip_unlisted=switch(self._options[phase], "pam.throw") is False,
        )

    def evaluations(self, phase: str) -> tuple[Evaluation, ...]:
        return self._evaluations[_checked(phase)]

    def mode(self, phase: str) -> Mode | None:
        """Our nearest learner. None for inference, as all of Java's reasoners have one optimum."""
        name = self.learner_name
        return Mode(LEARNERS[name]) if name and _checked(phase) == "learn" else None

    @property
    def learner_name(self) -> str | None:
        """The Java class that the config names for learning."""
        method = self._options["learn"].get("runtime.learn.method")
        return class_name(method, LEARNERS, "learner") if method else None

    @property
    def clears_rules(self) -> bool:
        """Whether inference drops the learned rules, and keeps only `own_sources("infer")`."""
        return bool(switch(self._options["infer"], "runtime.inference.clearrules"))


def read_config(path: str | os.PathLike[str]) -> JavaConfig:
    path = Path(path)
    root = read_document(path, as_yaml=path.suffix.lower() != ".json")
    root.only(("rules", "predicates", "options", *PHASES))
    blocks = {"all": root} | {phase: root[phase].only(("rules", "options")) for phase in PHASES}
    own = {phase: read_options(block["options"]) for phase, block in blocks.items()}
    options = {phase: own["all"] | own[phase] for phase in blocks}
    kind = _default_kind(options)

    predicates: dict[str, Predicate] = {}
    tables: dict[str, dict[Slot, tuple[Table, ...]]] = {phase: {} for phase in blocks}
    evaluations: dict[str, tuple[Evaluation, ...]] = dict.fromkeys(PHASES, ())
    named = [name for block in own.values() for name in block]
    faults = []
    for heading in root["predicates"].expect(dict):
        node = root["predicates"][heading]
        try:
            predicate = _predicate(heading, node, kind)
            if predicates.setdefault(predicate.key, predicate) is not predicate:
                raise node.error(f"{predicate.name} is declared twice")
            for partition in PARTITIONS:
                for phase, listed in _by_phase(node[partition]):
                    if found := _tables(listed):
                        tables[phase][predicate.key, partition] = found
            named += read_options(node["options"])
            for item in node["evaluations"].items():
                named += _evaluator_options(item)
                for phase in PHASES:
                    evaluations[phase] += (_evaluation(item, predicate, options[phase]),)
        except PSLError as error:
            faults.append(error)
    raise_any(faults)
    if sum(evaluation.primary for evaluation in evaluations["infer"]) > 1:
        raise root.error("more than one evaluation is `primary`")
    rules = {phase: block["rules"] for phase, block in blocks.items()}
    if note := ignored_note(named):
        warn(f"{path}: {note}")
    implied = {phase for phase in PHASES if tables[phase] or rules[phase].value or own[phase]}
    phases = _phases(options["all"], implied)
    return JavaConfig(path, predicates, phases, rules, options, tables, evaluations)


def _checked(phase: str) -> str:
    if phase not in PHASES:
        raise PSLError(f"there is no phase {shown(phase)}", fix=suggest(str(phase), PHASES))
    return phase


def _default_kind(options: Mapping[str, Options]) -> Kind:
    name = "runtime.db.intids"
    integers = bool(switch(options["all"], name))
    for phase in PHASES:
        if bool(switch(options[phase], name)) != integers:
            fix = "move it to the top-level options"
            raise options[phase][name].error(f"{name} cannot differ between phases", fix)
    return "UniqueIntID" if integers else "UniqueStringID"


def _phases(options: Options, implied: set[str]) -> tuple[str, ...]:
    asked = {phase: switch(options, name) for phase, name in _SWITCHES.items()}
    runs = {phase: phase in implied if on is None else on for phase, on in asked.items()}
    if asked["learn"] is None and asked["infer"] is None and not runs["learn"]:
        runs["infer"] = True
    runs["validation"] &= runs["learn"]
    return tuple(phase for phase in PHASES if runs[phase])


def _sources(rules: Node) -> tuple[Source, ...]:
    if isinstance(rules.value, str):
        return (read_source(rules.path()),)
    items = rules.items("give a list of rules, or the path of a model file")
    return tuple(Source(item.place, item.expect(str)) for item in items)


def _predicate(heading: object, node: Node, kind: Kind) -> Predicate:
    refuse_java_classes(node.only(_PREDICATE_KEYS), ("function", "type"))
    force_open = bool(flag(node["force-open"]))
    return declare(heading, node, node["arity"].value, node["types"], kind, force_open)


def _by_phase(node: Node) -> Iterator[tuple[str, Node]]:
    if isinstance(node.value, dict):
        yield from ((phase, node[phase]) for phase in node.only(("all", *PHASES)).value)
    else:
        yield "all", node


def _tables(listed: Node) -> tuple[Table, ...]:
    """The files of one list, and then its embedded rows as one table."""
    entries = listed.expect(list, 'put paths and rows in a list: ["file.txt", ["ann", 0.9]]')
    embedded = [i for i, entry in enumerate(entries) if isinstance(entry, list)]
    tables: list[Table] = [
        TextFile(listed.item(i).path(), "java")
        for i, entry in enumerate(entries)
        if not isinstance(entry, list)
    ]
    if embedded:
        rows = [_embedded_row(listed, i) for i in embedded]
        tables.append(
            RowList(rows, listed.place, lambda row: listed.item(embedded[row]).place, True)
        )
    return tuple(tables)


def _embedded_row(listed: Node, index: int) -> list[str]:
    row = listed.value[index]
    if all(type(cell) in (str, int, float) for cell in row):
        return list(map(str, row))
    if None in row:
        raise listed.item(index).error("a cell of this row is null")
    return [scalar(cell) for cell in listed.item(index).items()]


def _evaluator_options(item: Node) -> dict[str, Node]:
    if isinstance(item.value, str):
        return {}
    return read_options(item.only(("evaluator", "options", "primary"))["options"])


def _evaluation(item: Node, predicate: Predicate, options: Options) -> Evaluation:
    plain = isinstance(item.value, str)
    evaluator = item if plain else item["evaluator"]
    metrics = evaluator_metrics(evaluator, {**options, **_evaluator_options(item)}, predicate.arity)
    return Evaluation(predicate.key, metrics, primary=not plain and bool(flag(item["primary"])))
