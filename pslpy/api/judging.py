"""The one metric by which learning judges an answer."""

from pslpy.api.definition import Loaded
from pslpy.grounding.database import Database
from pslpy.learning.task import Metric
from pslpy.reporting.metrics import higher_is_better, score
from pslpy.reporting.scoring import Scorer


def first_metric(loaded: Loaded, database: Database) -> Metric:
    """The first metric of the primary evaluation, or of the first predicate that has any."""
    scorer = Scorer(database, loaded.evaluations)
    asked = [e.predicate for e in sorted(loaded.evaluations, key=lambda e: not e.primary)]
    key = next(key for key in (*asked, *scorer.plans) if key in scorer.plans)
    first = scorer.plans[key][1][0]
    return Metric(
        first.name,
        database.model.predicates[key].name,
        1.0 if higher_is_better(first.name) else -1.0,
        lambda values: score(scorer.scored(key, values), [first])[first.name],
        f"{key}: {first.name}{dict(first.options)}",
    )
