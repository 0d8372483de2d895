"""Writes the generated data of the bundled models: `python -m tests.bench.example_data`."""

from itertools import permutations
from random import Random

from tests.bench.harness import ROOT


def clipped(value, least=0.0):
    return round(min(max(value, least), 1.0), 2)


def topics(random):
    fields = ["biology", "economics", "physics", "law"]
    topic = {f"p{i}": random.choice(fields) for i in range(300)}
    cites, guesses = set(), []
    for paper, field in topic.items():
        own = [other for other in topic if topic[other] == field]
        cites |= {(paper, random.choice(own if random.random() < 0.7 else [*topic])) for _ in "123"}
        odds = [random.lognormvariate(0.9 * (each == field), 0.8) for each in fields]
        guesses += [(paper, f, clipped(o / sum(odds))) for f, o in zip(fields, odds, strict=True)]
    rows = list(topic.items())
    return {
        "Cites": [(a, b) for a, b in cites if a != b],
        "Guess": guesses,
        "Topic": rows[:30],
        "Topic.truth": rows[30:],
    }


def signs(random):
    people = [f"u{i}" for i in range(120)]
    trusting, worthy = ({person: random.gauss(0, 1) for person in people} for _ in range(2))
    sign_of = {}
    for at, a in enumerate(people):
        for b in (people[at - step] for step in random.sample(range(1, 16), 6)):
            rapport = random.gauss(0, 0.8)
            for one, other in [(a, b), (b, a)][: random.randint(1, 2)]:
                score = 0.7 * trusting[one] + worthy[other] + rapport + random.gauss(0.3, 0.4)
                sign_of[one, other] = int(score > 0)
    rows = [(*link, sign) for link, sign in sign_of.items()]
    random.shuffle(rows)
    cut = len(rows) * 7 // 10
    return {"Knows": list(sign_of), "Trusts": rows[:cut], "Trusts.truth": rows[cut:]}


def authors(random):
    def word(syllables):
        letters = (random.choice("bdfgklmnprstvz") + random.choice("aeiou") for _ in syllables)
        return "".join(letters).title()

    def mentioned(family, given):
        if random.random() < 0.2:
            at = random.randrange(2, len(family))
            family = family[:at] + family[at + 1 :]
        return f"{family} {given[0] + '.' if random.random() < 0.4 else given}"

    families = [word("123") for _ in range(25)]
    people = [(random.choice(families), word("12")) for _ in range(60)]
    names, coauthors, author = [], [], {}
    for paper in range(80):
        team, first = 3 * (paper % 20), len(author)
        for person in random.sample(range(team, team + 3), random.randint(2, 3)):
            author[mention := f"m{len(author)}"] = person
            names.append((mention, mentioned(*people[person])))
        coauthors += permutations([*author][first:], 2)
    same = [(a, b) for a, b in permutations(author, 2) if author[a] == author[b]]
    return {"Name": names, "Coauthor": coauthors, "Same.truth": same}


def films(random):
    genre = {f"f{i}": i % 5 for i in range(50)}
    quality = {film: random.gauss(0, 0.12) for film in genre}
    circles = [[random.gauss(0, 0.15) for _ in range(5)] for _ in range(8)]
    ratings, friends = [], set()
    for viewer in range(80):
        mood = random.gauss(0.55, 0.08)
        taste = [liking + random.gauss(0, 0.08) for liking in circles[viewer % 8]]
        for film in random.sample([*genre], 20):
            rating = mood + quality[film] + taste[genre[film]] + random.gauss(0, 0.05)
            ratings.append((f"v{viewer}", film, clipped(rating)))
        for other in {*random.sample(range(viewer % 8, 80, 8), 2), random.randrange(80)} - {viewer}:
            friends |= {(f"v{viewer}", f"v{other}"), (f"v{other}", f"v{viewer}")}
    random.shuffle(ratings)
    held = ratings[: len(ratings) // 5]
    return {
        "Similar": [(f, g) for f, g in permutations(genre, 2) if genre[f] == genre[g]],
        "Friends": friends,
        "Rating": ratings[len(held) :],
        "Rating.targets": [row[:2] for row in held],
        "Rating.truth": held,
    }


def facts(random):
    sizes = {"person": 100, "company": 30, "city": 20}
    members = {kind: [f"{kind}{i}" for i in range(size)] for kind, size in sizes.items()}
    everything = [entity for own in members.values() for entity in own]
    ontology = {
        "works_for": ("person", "company"),
        "born_in": ("person", "city"),
        "based_in": ("company", "city"),
        "knows": ("person", "person"),
    }
    true = [
        (subject, relation, random.choice(members[second]))
        for relation, (first, second) in ontology.items()
        for subject in members[first]
    ]
    truth = dict.fromkeys(true, 1)
    for fact in random.sample(true, len(true) // 2):
        wrong = list(fact)
        wrong[random.choice([0, 2])] = random.choice(everything)
        truth.setdefault(tuple(wrong), 0)
    return {
        "TypeScore": [
            (entity, guess, clipped(random.gauss(0.7 if guess == kind else 0.25, 0.2)))
            for kind, own in members.items()
            for entity in own
            for guess in sizes
        ],
        "FactScore": [
            (*fact, clipped(random.gauss(0.6 + 0.15 * holds, 0.15), 0.05))
            for fact, holds in truth.items()
        ],
        "Subject": [(relation, kinds[0]) for relation, kinds in ontology.items()],
        "Object": [(relation, kinds[1]) for relation, kinds in ontology.items()],
        "Unique": [("works_for",), ("born_in",), ("based_in",)],
        "Fact.truth": [(*fact, holds) for fact, holds in truth.items()],
    }


def clinic(random, households=60):
    illnesses, has, contacts = ["cold", "flu", "strep"], {}, []
    for _ in range(households):
        going_round = random.choice(illnesses)
        members = [f"p{len(has) + at}" for at in range(random.randint(2, 6))]
        has |= {
            p: going_round if random.random() < 0.6 else random.choice(illnesses) for p in members
        }
        contacts += permutations(members, 2)

    def readings(strength):
        return [
            (patient, each, clipped(random.gauss(0.35 + strength * (each == illness), 0.18)))
            for patient, illness in has.items()
            for each in illnesses
        ]

    tests = {"Symptom": readings(0.2), "Swab": readings(0.3), "Scan": readings(0.5)}
    return tests | {"Contact": contacts, "Has.truth": list(has.items())}


def main():
    for generate in (topics, signs, authors, films, facts, clinic):
        folder = ROOT / "models" / generate.__name__ / "data"
        folder.mkdir(exist_ok=True)
        for name, rows in generate(Random(0)).items():
            lines = sorted("\t".join(map(str, row)) + "\n" for row in rows)
            (folder / f"{name}.tsv").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
