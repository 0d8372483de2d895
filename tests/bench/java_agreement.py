"""Random small models through pslpy and Java PSL: `python -m tests.bench.java_agreement [N]`.

Both must refuse the same models. On the others, the tests' nested loops judge both answers.
"""

import json
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import jpype
import pslpython.runtime

import pslpy
from tests import twin
from tests.bench.harness import print_table
from tests.optimum import optimum
from tests.random_models import random_case

JAVA_OPTIONS = {
    "runtime.log.level": "OFF",
    "runtime.inference.output.results": False,
    "admmreasoner.epsilonabs": 1e-7,
    "admmreasoner.epsilonrel": 1e-6,
    "admmreasoner.maxiterations": 20_000,
    "parallel.numthreads": 1,
    "random.seed": 0,
}
CLOSE = 2e-3  # what Java's 32-bit iterates reach, in the objective and on hard rules


def static_field(owner, name):
    field = jpype.JClass(f"org.linqs.psl.{owner}").class_.getDeclaredField(name)
    field.setAccessible(True)
    return field


def java_values(case):
    """Java PSL's answer, or the text of its refusal."""
    # Cached matrices, pam.throw and declared predicates would otherwise outlive a run.
    static_field("reasoner.admm.term.ADMMObjectiveTerm", "lowerTriangleCache").get(None).clear()
    static_field("database.PersistedAtomManagementException", "initialized").setBoolean(None, False)
    for name in case.world.arities:
        static_field("model.predicate.Predicate", "predicates").get(None).remove(name.upper())
    config = case.config
    config["options"] |= JAVA_OPTIONS
    runtime = jpype.JPackage("org").linqs.psl.runtime
    try:
        answer = runtime.Runtime.serializedRun(json.dumps(config), ".")
    except jpype.JException as error:
        while error.getCause() is not None:
            error = error.getCause()
        return str(error.toString())
    names = {name.upper(): name for name in case.world.arities}
    return {
        (names[atom["predicate"]], tuple(atom["arguments"])): float(atom["value"])
        for atom in json.loads(str(answer))["atoms"]
    }


def own_values(case, folder):
    """pslpy's answer, the text of its refusal, or None if it finds the hard rules contradictory."""
    try:
        result = pslpy.load(case.write(folder)).infer(threads=1)
    except pslpy.PSLError as error:
        return str(error)
    return None if result.status == "infeasible" else case.values(result)


def target_entries(case, grounding):
    return [(a, c) for a, c in grounding.entries if a[1] in case.world.targets[a[0]]]


def has_both_signs(case, grounding):
    rule, entries = case.rules[grounding.rule], target_entries(case, grounding)
    rising, falling = ({atom for atom, c in entries if sign * c > 0} for sign in (1, -1))
    zero = {atom for atom, c in entries if c == 0}
    return (
        not rule.clause and rule.weight is not None and rising & falling | zero & (rising | falling)
    )


def why_java_is_worse(case, java):
    dropped = [g for g in case.groundings if has_both_signs(case, g)]
    rest = [g for g in case.groundings if g not in dropped]
    if dropped and twin.violation(case.rules, rest, java) <= CLOSE:
        best = optimum(case, without=dropped)
        if twin.objective(case.rules, rest, java) <= best + CLOSE * max(best, 1):
            return "Java is optimal without the groundings where a target has both signs"
    if any(g.coefficients and [abs(c) != 1 for _, c in g.entries] == [True] for g in rest):
        return "Java is worse, and the model has a lone atom with a coefficient, which it misjudges"
    return "JAVA IS WORSE"


def why_java_refuses(case, message):
    groundings = twin.ground(case.rules, case.world)
    cancels = any(
        atom not in g.coefficients and not case.rules[g.rule].clause
        for g in groundings
        for atom, _ in target_entries(case, g)
    )
    if cancels and "truth_value" in message:
        return "Java computes NaN, and a target's coefficients add up to 0"
    if "at least two formulas" in message:
        return "Java refuses a conjunction of one literal repeated"
    return "ONLY JAVA REFUSES"


def verdict(case, ours, java):
    """Anything in capitals is a disagreement that needs explaining."""
    if isinstance(ours, str):
        return "both refuse" if isinstance(java, str) else "ONLY PSLPY REFUSES"
    if case.refusal:
        return "PSLPY ACCEPTS WHAT THE TWIN REFUSES"
    if isinstance(java, str):
        return why_java_refuses(case, java)
    judged = (case.rules, case.groundings)
    java_breaks = twin.violation(*judged, java)
    if ours is None:
        return "contradictory, and Java breaks a hard rule" if java_breaks > 1e-4 else "JAVA SOLVES"
    own_cost, java_cost = twin.objective(*judged, ours), twin.objective(*judged, java)
    slack = CLOSE * max(own_cost, 1)
    if twin.violation(*judged, ours) > 1e-4:
        return "PSLPY BREAKS A HARD RULE"
    if java_breaks <= CLOSE and java_cost <= own_cost + slack:
        return "same objective" if own_cost <= java_cost + slack else "PSLPY IS WORSE"
    return why_java_is_worse(case, java)


def main(models=400, first=0):
    warnings.simplefilter("ignore")
    jpype.startJVM(
        "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", classpath=[pslpython.runtime.JAR_PATH]
    )
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + models):
            case = random_case(seed, faulty=seed % 3 == 0, options=True, java=True)
            ours, java = own_values(case, Path(folder)), java_values(case)
            outcome = verdict(case, ours, java)
            outcomes[outcome].append(seed)
            if outcome.isupper():
                refusals = [answer for answer in (ours, java) if isinstance(answer, str)]
                print(f"seed {seed}: {outcome}", case.text, *refusals, sep="\n", file=sys.stderr)
    print_table(
        [
            {"outcome": outcome, "models": len(seeds), "first seeds": seeds[:5]}
            for outcome, seeds in sorted(outcomes.items(), key=lambda item: -len(item[1]))
        ]
    )
    return any(outcome.isupper() for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
