"""A program for other libraries. Groundings are numbered as the rows of their frame."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pslpy.arrays import Flags, Floats, Ints
from pslpy.grounding.folding import is_variable
from pslpy.grounding.names import atom_texts
from pslpy.reporting.answer import Answer
from pslpy.reporting.selection import Selection
from pslpy.reporting.wording import Wording

if TYPE_CHECKING:
    import networkx as nx
    from scipy.sparse import csr_array


class Matrices(NamedTuple):
    """With d = coefficients @ values + constants, a row's distance is max(d, 0), or else |d|."""

    coefficients: "csr_array"  # (groundings, variables)
    constants: Floats
    weights: Floats  # infinite for a hard rule
    squared: Flags
    equality: Flags
    rules: Ints
    variables: list[str]  # the atom of each column


def to_matrices(answer: Answer, selection: Selection) -> Matrices:
    from scipy.sparse import csr_array

    database, rules = answer.database, answer.program.rules
    rows, atoms, factors = selection.rows, selection.atoms, selection.coefficients
    free = is_variable(database, atoms)
    shape = len(selection), database.variable_count
    coefficients = csr_array((factors[free], (rows[free], atoms[free])), shape)
    coefficients.eliminate_zeros()
    return Matrices(
        coefficients,
        selection.constants + np.bincount(rows, factors * database.known[atoms], len(selection)),
        selection.weights,
        np.array([rule.squared for rule in rules])[selection.rules],
        np.array([rule.equality for rule in rules])[selection.rules],
        selection.rules,
        atom_texts(database, np.arange(database.variable_count)),
    )


def to_graph(answer: Answer, selection: Selection) -> "nx.Graph":
    import networkx as nx

    matrices, graph = to_matrices(answer, selection), nx.Graph()
    texts = Wording(answer.database, selection).texts()
    columns = (c.tolist() for c in (selection.rules, texts, selection.weights))
    graph.add_nodes_from(matrices.variables, kind="atom")
    graph.add_nodes_from(
        (row, {"kind": "grounding", "rule": rule, "text": text, "weight": weight})
        for row, (rule, text, weight) in enumerate(zip(*columns, strict=True))
    )
    entries = matrices.coefficients.tocoo()
    names = np.array(matrices.variables, object)[entries.col]
    edges = zip(entries.row.tolist(), names.tolist(), entries.data.tolist(), strict=True)
    graph.add_weighted_edges_from(edges, weight="coefficient")
    return graph
