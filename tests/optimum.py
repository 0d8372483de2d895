"""The optimum of a random case, by an interior-point solver that shares nothing with pslpy."""

import clarabel
import numpy as np
from scipy import sparse


def optimum(case, without=()):
    """The least objective, or None if the hard rules contradict each other."""
    groundings = [g for g in case.groundings if g.coefficients and g not in without]
    if not groundings:
        return 0.0
    column = {atom: at for at, atom in enumerate(case.world.variables)}
    scale = max(case.rules[g.rule].weight or 1e-3 for g in groundings)
    # After the targets comes a distance for each grounding, which a hard one does not use.
    size = len(column) + len(groundings)
    linear, quadratic = np.zeros(size), np.zeros(size)
    rows = [({at: 1}, 1) for at in column.values()] + [({at: -1}, 0) for at in range(size)]
    for distance, g in enumerate(groundings, len(column)):
        rule = case.rules[g.rule]
        slack = {} if rule.weight is None else {distance: -1}
        (quadratic if rule.squared else linear)[distance] = (rule.weight or scale) / scale
        for sign in (1, -1) if g.equality else (1,):
            terms = {column[atom]: sign * c for atom, c in g.coefficients.items()}
            rows.append((terms | slack, -sign * g.constant))
    entries = [(c, row, at) for row, (terms, _) in enumerate(rows) for at, c in terms.items()]
    values, *places = zip(*entries, strict=True)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    solution = clarabel.DefaultSolver(
        sparse.diags(2 * quadratic, format="csc"),
        linear,
        sparse.csc_matrix((values, places), shape=(len(rows), size), dtype=float),
        np.array([bound for _, bound in rows], float),
        [clarabel.NonnegativeConeT(len(rows))],
        settings,
    ).solve()
    status = str(solution.status).removeprefix("Almost")
    assert status in ("Solved", "PrimalInfeasible"), status
    return solution.obj_val * scale if status == "Solved" else None
