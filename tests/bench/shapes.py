"""Seeded workloads of unusual shapes, as JSON configs that pslpy and Java PSL both run unchanged.

python -m tests.bench.shapes NAME FOLDER [--size N] [--seed N]

Each shape returns its rules, and its tables by `Predicate/arity` and partition. A table is a list
of columns. An arithmetic rule comes with SQL for its distances, so that an answer can be scored
without either program.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

WORDS = [
    "Café",
    "Würfel",
    "lamp",
    "007",
    "oak & ash",
    "東京",
    "n° 5",
    "Zoë",
    "XL, blue",
    "1e3",
    "NA",
]


class Scored(NamedTuple):
    rule: str
    distances: str  # column d, over tables of a0, a1, ..., value


def distinct(*columns):
    return list(np.unique(np.column_stack(columns), axis=0).T)


def links(rng, nodes, count, skew=0.6):
    """Distinct edges without loops, whose heads are popular by a power law."""
    popularity = rng.permutation(1 / np.arange(1, nodes + 1) ** skew)
    heads = rng.choice(nodes, count, p=popularity / popularity.sum())
    tails = rng.integers(nodes, size=count)
    return distinct(tails[tails != heads], heads[tails != heads])


def grid(*sizes):
    return [axis.ravel() for axis in np.indices(sizes)]


def noisy(rng, signal, spread=0.2):
    return np.clip(signal + rng.normal(0, spread, np.shape(signal)), 0, 1).round(3)


def some(columns, chosen):
    return [column[chosen] for column in columns]


def observed(*columns):
    return {"observations": columns}


def targets(*columns):
    return {"targets": columns}


def catalogue(rng, products=4000):
    """Long text constants: match the products of two shops, one to one."""

    def titles(prefix, count):
        words = rng.choice(WORDS, (count, 3))
        return np.array([f"{prefix}/{' '.join(w)} #{i:06}" for i, w in enumerate(words)])

    ours, theirs = titles("shop.example/item", products), titles("Großhandel/Artikel", products)
    brand = titles("brand", 200)[rng.zipf(1.3, products) % 200]
    a, offset = grid(products, 8)
    b = (a + offset * rng.integers(1, 5, len(a))) % products
    a, b = distinct(a, b)
    x, y = links(rng, products, 3 * products, 0.4)
    kept = rng.random(len(x)) < 0.7
    rules = [
        "4: Alike(A, B) -> Match(A, B) ^2",
        "0.5: Candidate(A, B) & Brand(A, M) & Maker(B, M) -> Match(A, B)",
        "1: Match(A, B) & BoughtWith(A, C) & SoldWith(B, D) & Candidate(C, D) -> Match(C, D)",
        "1: !Match(A, B) ^2",
        "Match(A, +B) <= 1 .",
        Scored("Match(+A, B) <= 1 .", 'SELECT sum(value) - 1 AS d FROM "Match" GROUP BY a1'),
    ]
    return rules, {
        "Alike/2": observed(ours[a], theirs[b], noisy(rng, 0.3 + 0.4 * (a == b))),
        "Candidate/2": observed(ours[a], theirs[b]),
        "Brand/2": observed(ours, brand),
        "Maker/2": observed(theirs, brand),
        "BoughtWith/2": observed(ours[x], ours[y]),
        "SoldWith/2": observed(theirs[x[kept]], theirs[y[kept]]),
        "Match/2": targets(ours[a], theirs[b]),
    }


def timeline(rng, entities=5000, years=6):
    """Three and four arguments: clean up extracted facts that hold for some years."""
    subjects, objects = links(rng, entities, 2 * entities, 0.5)
    relations = rng.integers(6, size=len(subjects))
    stated = distinct(
        np.r_[subjects, objects], np.r_[relations, relations + 6], np.r_[objects, subjects]
    )
    fact, year = grid(len(stated[0]), years)
    facts = [*some(stated, fact), year]
    seen = rng.random(len(fact)) < 0.4
    twelve, span = np.arange(12), np.arange(years - 1)
    rules = [
        "3: Extracted(S, R, O, T) -> Fact(S, R, O, T) ^2",
        "1: Fact(S, R, O, T) & Next(T, U) -> Fact(S, R, O, U) ^2",
        "0.5: Fact(S, R, O, U) & Next(T, U) -> Fact(S, R, O, T)",
        "Fact(S, R, O, T) & Inverse(R, Q) -> Fact(O, Q, S, T) .",
        "2: Fact(S, R, O, T) & Domain(R, K) -> Kind(S, K, T) ^2",
        "5: Fact(S, R, O, T) & Fact(S, R, P, T) & Single(R) & (O != P) -> Alias(O, P)",
        "0.3: !Fact(S, R, O, T) ^2",
        "0.1: !Kind(S, K, T) ^2",
        Scored("Kind(S, +K, T) <= 1 .", "SELECT sum(value) - 1 AS d FROM Kind GROUP BY a0, a2"),
    ]
    return rules, {
        "Extracted/4": observed(*some(facts, seen), rng.beta(4, 2, seen.sum()).round(3)),
        "Next/2": observed(span, span + 1),
        "Inverse/2": observed(twelve, (twelve + 6) % 12),
        "Domain/2": observed(twelve, twelve % 3),
        "Single/1": observed(twelve[:3]),
        "Alias/2": observed(*links(rng, entities, entities // 10)),
        "Fact/4": targets(*facts),
        "Kind/3": targets(*grid(entities, 3, years)),
    }


def campaign(rng, users=4000, adverts=12, regions=8):
    """Sums of thousands, with filters: show adverts within budgets and regional quotas."""
    user, advert = grid(users, adverts)
    everyone = np.arange(users)
    rules = [
        "2: Interest(U, A) -> Show(U, A) ^2",
        "0.3: Friend(U, V) & Show(U, A) -> Show(V, A) ^2",
        "0.1: !Show(U, A)",
        "Show(U, +A) <= 1 .",
        Scored(
            "Show(+U, A) / |U| <= Budget(A) . {U: Active(U)}",
            'SELECT avg(s.value) - min(b.value) AS d FROM "Show" s JOIN Active USING (a0)'
            " JOIN Budget b ON b.a0 = s.a1 GROUP BY s.a1",
        ),
        Scored(
            "2000: Show(+U, A) / |U| >= Quota(A, G) {U: Lives(U, G) & !Minor(U)}",
            'SELECT min(q.value) - avg(s.value) AS d FROM "Show" s JOIN Lives l USING (a0)'
            " JOIN Quota q ON (q.a0, q.a1) = (s.a1, l.a1)"
            " WHERE s.a0 NOT IN (SELECT a0 FROM Minor) GROUP BY q.a0, q.a1",
        ),
    ]
    return rules, {
        "Interest/2": observed(user, advert, rng.beta(0.5, 3, len(user)).round(3)),
        "Friend/2": observed(*links(rng, users, users)),
        "Active/1": observed(everyone[rng.random(users) < 0.7]),
        "Minor/1": observed(everyone[rng.random(users) < 0.15]),
        "Lives/2": observed(everyone, rng.integers(regions, size=users)),
        "Budget/1": observed(np.arange(adverts), rng.uniform(0.03, 0.12, adverts).round(3)),
        "Quota/2": observed(
            *grid(adverts, regions), rng.uniform(0, 0.1, adverts * regions).round(3)
        ),
        "Show/2": targets(user, advert),
    }


def averages(rng, people=4000):
    """A filtered sum for every target: an opinion is near the mean of those that it follows."""
    everyone = np.arange(people)
    a, b = links(rng, people, 25 * people)
    polled = rng.random(people) < 0.3
    rules = [
        Scored(
            "2: Opinion(P) = Opinion(+Q) / @Max[1, |Q|] ^2 {Q: Follows(P, Q)}",
            "SELECT abs(min(p.value) - coalesce(avg(q.value), 0)) AS d FROM Opinion p"
            " LEFT JOIN Follows f USING (a0) LEFT JOIN Opinion q ON q.a0 = f.a1 GROUP BY p.a0",
        ),
        "3: Poll(P) = Opinion(P) ^2",
        "0.01: !Opinion(P) ^2",
    ]
    return rules, {
        "Follows/2": observed(a, b),
        "Poll/1": observed(everyone[polled], rng.beta(0.7, 0.7, polled.sum()).round(3)),
        "Opinion/1": targets(everyone),
    }


def rulebook(rng, entities=3000, relations=20, mined=300):
    """Hundreds of rules, each with a join of its own: complete a graph by mined Horn clauses."""
    rules, tables = [], {}
    for relation in range(relations):
        head = rng.integers(entities, size=3 * entities)
        edges = distinct(head, head // 10 * 10 + rng.integers(10, size=len(head)))
        known = rng.random(len(edges[0])) < 0.4
        tables[f"R{relation}/2"] = observed(*some(edges, known)) | targets(*some(edges, ~known))
        tables[f"Maybe{relation}/2"] = observed(*some(edges, ~known))
        rules.append(f"2: !R{relation}(A, B) ^2")
    for first, second, head in rng.integers(relations, size=(mined, 3)):
        left, right = rng.choice(["A, B", "B, A"]), rng.choice(["B, C", "C, B"])
        rules.append(
            f"{rng.uniform(0.05, 1):.2f}: R{first}({left}) & R{second}({right})"
            f" & Maybe{head}(A, C) -> R{head}(A, C){rng.choice(['', ' ^2'])}"
        )
    return rules, tables


def celebrities(rng, fans=150_000, stars=3):
    """Hubs: each of a few accounts has 100,000 followers, and influence runs both ways."""
    fan, star = some(grid(fans, stars), rng.random(fans * stars) < 2 / 3)
    everyone = np.arange(fans + stars)
    posted = everyone[:fans][rng.random(fans) < 0.5]
    rules = [
        "1: Posts(P) = Stance(P) ^2",
        "0.2: Follows(P, S) & Stance(S) -> Stance(P) ^2",
        "0.05: Follows(P, S) & Stance(P) -> Stance(S)",
        "0.5: Friend(P, Q) & Stance(P) -> Stance(Q) ^2",
        "0.05: !Stance(P) ^2",
    ]
    return rules, {
        "Posts/1": observed(posted, rng.beta(0.8, 1.2, len(posted)).round(3)),
        "Follows/2": observed(fan, fans + star),
        "Friend/2": observed(*links(rng, fans, fans)),
        "Stance/1": targets(everyone),
    }


def sensors(rng, steps=12_500, machines=2):
    """Long chains: the state of a few machines over time, from readings with long gaps."""
    machine, step = grid(machines, steps)
    running = np.cumsum(rng.random(len(step)) < 0.002) % 2
    online = np.cumsum(rng.random(len(step)) < 0.01) % 2 == 0
    read = online & (rng.random(len(step)) < 0.3)
    rules = [
        "1: Reading(M, T) = Running(M, T) ^2",
        "2: Running(M, T) & Next(T, U) -> Running(M, U)",
        "2: Running(M, U) & Next(T, U) -> Running(M, T)",
        "20: Worn(M, T) & Next(T, U) -> Worn(M, U) ^2",
        "0.1: Running(M, T) -> Worn(M, T) ^2",
        "0.02: !Worn(M, T) ^2",
        "0.001: !Running(M, T) ^2",
    ]
    return rules, {
        "Reading/2": observed(machine[read], step[read], noisy(rng, running[read], 0.3)),
        "Next/2": observed(np.arange(steps - 1), np.arange(1, steps)),
        "Running/2": targets(machine, step),
        "Worn/2": targets(machine, step),
    }


def households(rng, homes=100_000):
    """100,000 tiny components: who in each home holds the account, and who pays."""
    home = np.repeat(np.arange(homes), rng.choice([1, 2, 3, 4], homes, p=[0.35, 0.4, 0.15, 0.1]))
    person = np.arange(len(home)) - np.searchsorted(home, home)  # numbered within the home
    rules = [
        "2: Signs(H, P) -> Holder(H, P) ^2",
        "1: Holder(H, P) & Earns(H, P) -> Pays(H, P)",
        "0.5: Holder(H, P) & Member(H, Q) & (P != Q) -> !Pays(H, Q) ^2",
        "0.4: !Pays(H, P) ^2",
        "Holder(H, +P) = 1 .",
    ]
    return rules, {
        "Member/2": observed(home, person),
        "Signs/2": observed(home, person, rng.random(len(home)).round(3)),
        "Earns/2": observed(home, person, rng.beta(3, 1, len(home)).round(3)),
        "Holder/2": targets(home, person),
        "Pays/2": targets(home, person),
    }


def fraud(rng, accounts=20_000):
    """Weights from 0.001 to a million: risk spreads by payments, devices and ownership."""
    everyone = np.arange(accounts)
    draw = rng.random(accounts)
    rules = [
        "1000000: Convicted(A) -> Risky(A)",
        "100000: Audited(A) -> !Risky(A) ^2",
        "10000: Owns(A, B) & Risky(A) -> Risky(B) ^2",
        "100: Device(A, D) & Device(B, D) & (A != B) & Risky(A) -> Risky(B) ^2",
        "10: Alert(A) -> Risky(A) ^2",
        "1: Pays(A, B) & Risky(A) -> Risky(B)",
        "0.1: Pays(A, B) & Risky(B) -> Risky(A) ^2",
        "3: !Risky(A) ^2",
        "0.001: !Risky(A)",
    ]
    payer, payee = links(rng, accounts, 4 * accounts)
    return rules, {
        "Convicted/1": observed(everyone[draw < 0.01]),
        "Audited/1": observed(everyone[draw > 0.9]),
        "Owns/2": observed(*links(rng, accounts, accounts // 5, 0)),
        "Device/2": observed(everyone, rng.integers(accounts, size=accounts)),
        "Alert/1": observed(everyone, rng.beta(0.5, 4, accounts).round(3)),
        "Pays/2": observed(payer, payee, rng.beta(3, 1, len(payer)).round(3)),
        "Risky/1": targets(everyone),
    }


SHAPES = {
    shape.__name__: shape
    for shape in (
        catalogue,
        timeline,
        campaign,
        averages,
        rulebook,
        celebrities,
        sensors,
        households,
        fraud,
    )
}


def write(name, folder, *, size=None, seed=0):
    """Write a shape's data, its config, and the SQL for its sums. Returns the config's path."""
    import pandas as pd

    rules, tables = SHAPES[name](np.random.default_rng(seed), *[size] * bool(size))
    folder.mkdir(parents=True, exist_ok=True)
    predicates = {predicate: {} for predicate in tables}
    for predicate, partitions in tables.items():
        for partition, columns in partitions.items():
            file = f"{predicate.split('/')[0]}.{partition}.tsv"
            frame = pd.DataFrame(dict(enumerate(columns)))
            frame.to_csv(folder / file, sep="\t", header=False, index=False)
            predicates[predicate][partition] = [file]
    config = {
        "options": {"runtime.db.intids": name != "catalogue"},
        "rules": [rule.rule if isinstance(rule, Scored) else rule for rule in rules],
        "predicates": predicates,
    }
    scored = dict(rule for rule in rules if isinstance(rule, Scored))
    (folder / "distances.json").write_text(json.dumps(scored, indent=1) + "\n")
    (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    return folder / "config.json"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=SHAPES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, help="the first size that the shape takes")
    parser.add_argument("--seed", type=int, default=0)
    print(write(**vars(parser.parse_args())))
