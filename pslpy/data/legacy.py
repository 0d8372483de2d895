"""The `.data` file of Java PSL 2.3 and earlier."""

from pathlib import Path

from pslpy.data.documents import Node, declare, read_document, refuse_java_classes
from pslpy.data.files import TextFile
from pslpy.data.tables import PARTITIONS, Inputs, Slot, Table
from pslpy.errors import PSLError, raise_any, suggest
from pslpy.language.model import Predicate
from pslpy.spelling import shown

_JAVA_CLASSES = ("implementation", "modeltype", "config")


def read_legacy(path: Path) -> Inputs:
    root = read_document(path, as_yaml=True).only(("predicates", *PARTITIONS))
    predicates: dict[str, Predicate] = {}
    faults = []
    for heading in root["predicates"].expect(dict):
        node = root["predicates"][heading]
        try:
            predicate = _predicate(heading, node)
            if predicates.setdefault(predicate.key, predicate) is not predicate:
                raise node.error(f"{predicate.name} is declared twice")
        except PSLError as error:
            faults.append(error)
    raise_any(faults)
    if not predicates:
        raise root.error("it declares no predicates", "list them under `predicates:`")

    tables: dict[Slot, tuple[Table, ...]] = {}
    for partition in PARTITIONS:
        for name in root[partition].expect(dict):
            node, key = root[partition][name], str(name).upper()
            if key not in predicates:
                fix = suggest(str(name), (known.name for known in predicates.values()))
                faults.append(node.error(f"{shown(name)} is not a declared predicate", fix))
            elif partition == "targets" and not predicates[key].force_open:
                faults.append(
                    node.error(f"{name} is closed, so it cannot have targets", "say open")
                )
            elif files := [node] if isinstance(node.value, str) else node.items():
                found = tuple(TextFile(file.path(), "java") for file in files)
                tables[key, partition] = tables.get((key, partition), ()) + found
    raise_any(faults)
    return Inputs(tables, str(path), predicates, java=True)


def _predicate(heading: object, node: Node) -> Predicate:
    words, types = set(), Node(None, node.file)
    for item in node.items() if isinstance(node.value, list) else [node]:
        if isinstance(item.value, dict):
            refuse_java_classes(item.only(("types", *_JAVA_CLASSES)), _JAVA_CLASSES)
            types = item["types"]
        elif (word := item.expect(str).lower()) in ("open", "closed", "block", ""):
            words.add(word)
        else:
            raise item.error(f"unknown property {shown(word)}", suggest(word, ("open", "closed")))
    if len(words & {"open", "closed"}) != 1:
        raise node.error("a predicate must be either `open` or `closed`")
    return declare(heading, node, None, types, "UniqueStringID", force_open="open" in words)
