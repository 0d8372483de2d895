"""Damaged models, configs and learned files give a result or a PSLError, never a crash or a hang.

python -m tests.bench.fuzz [READER [FIRST:END]]

Each mutation follows from its reader and its seed. One that is read without fault is also used for
inference, for as many seeds as the time allows. No mutation names a file outside its own folder.
"""

import io
import json
import re
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from random import Random

import numpy as np
import yaml

import pslpy
from pslpy.data.documents import read_document
from pslpy.data.java_config import PHASES, read_config
from pslpy.data.legacy import read_legacy
from pslpy.language.check import read_model
from pslpy.language.parser import parse_ground_atom, parse_mode
from pslpy.language.source import Source
from pslpy.resources import available_threads
from tests.bench.example_data import clinic
from tests.bench.harness import print_table

# For each reader: its mutations, and one in how many of them is used if it reads.
PLAN = {
    "statements": (58_000, 1),
    "model": (5_000, 4),
    "json": (20_000, 20),
    "yaml": (3_000, 5),
    "data": (4_000, 5),
    "learned_text": (3_000, 5),
    "tables_bytes": (3_000, 20),
    "tables_inside": (4_000, 7),
}
PATIENCE = 20  # seconds of processor time for one mutation

STATEMENTS = r"""observed Knows(Person, Person) = alike(low=-1, name='x')
observed Scan(P: Person, Sign) cost 4 per P
target Trusts(A: Person, B: Person) where Knows(A, C) & (!Knows(C, B) | A % B)
latent Member(Person, one Group)
domain Group = 1..5
domain Person = {1, '2', 007}
structure Trusts: partition
2.5 fixed: Knows(A, B) & (A != B) & !Member(A, 3) -> Trusts(A, B) | A == '1' ^2
-0.5 per(A): !Trusts(A, B) /* prior */
1: Member(P, 1) = 1
Trusts(A, +B) / |B| <= @Max[1, 2 * |B|] Member(A, '2') - (0.5 + 1e-1) . {B: Knows(A, B)}
Trusts(A, B) << (Knows(A, B) && ~Knows(B, A)) . # hard
2 Trusts(A, B) + (A - B) >= 1 / 2 .
infer admm(tolerance=1e-6, warm=true)
acquire anytime(budget=0.5)
evaluate Trusts: auroc, f1(threshold=0.4)
weights 'a\'b.npz'""".splitlines()
MODEL = """observed Knows(Person, Person)
target Likes(A: Person, B: Person) where Knows(A, B) & A != B
latent Member(Person, one Group)
domain Group = 1..2
2: Knows(A, B) & Likes(B, A) & A % B -> Likes(A, B) ^2
0.5 per(G): Member(A, G) & Knows(A, '2') -> Likes(A, '2')
1: Likes(A, +B) / |B| >= @Min[0.5, 2 * |B|] {B: Knows(B, A)}
Likes(A, B) + Member(A, 1) <= 1.5 .
infer admm(max_iterations=200)
evaluate Likes: mse, f1(threshold=0.4)
"""
CONFIG = {
    "rules": ["2: Knows(A, B) -> Likes(A, B) ^2", "Likes(A, +B) <= 1 ."],
    "predicates": {
        "Knows/2": {"types": ["UniqueIntID", "Long"], "observations": ["knows.txt", [2, 3, 0.5]]},
        "Likes": {
            "arity": 2,
            "types": ["UniqueIntID", "Long"],
            "force-open": True,
            "targets": {"all": ["knows.txt"], "infer": [["2", "3"]]},
            "truth": {"learn": ["truth.txt"], "infer": ["truth.txt"]},
            "evaluations": [
                "ContinuousEvaluator",
                {"evaluator": "DiscreteEvaluator", "options": {"discreteevaluator.threshold": 0.4}},
                {"evaluator": "CategoricalEvaluator", "primary": True},
            ],
        },
    },
    "options": {"pam.throw": False, "categoricalevaluator.categoryindexes": "1"},
    "learn": {"options": {"runtime.learn.method": "Energy", "runtime.db.intids": False}},
    "infer": {"rules": "prior.psl"},
}
LEGACY = """predicates:
  Knows/2: closed
  Likes/2:
    - open
    - types: [UniqueStringID, "UniqueStringID"]
observations:
  Knows: &known knows.txt  # a comment
targets:
  Likes: [*known]
truth: {Likes: truth.txt}
"""
LEARNED = """observed Symptom(Patient, Illness)
observed Contact(Patient, Patient)
observed Swab(P: Patient, Illness) cost 1 per P
target Has(Patient, one Illness)
1 per(I, J): Symptom(P, I) -> Has(P, J)
0.3: Contact(P, Q) & Has(P, I) -> Has(Q, I)
2: Swab(P, I) -> Has(P, I)
infer rgs(restarts=2, amortized=true)
learn dcd(rounds=2, keep=last)
acquire one_step(tradeoff=0.01)
"""
FILES = {
    "knows.txt": "1\t2\n2\t1\n1\t3\n",
    "truth.txt": "1\t2\t1\n2\t1\t0\n",
    "prior.psl": "1: !Likes(A, B) ^2\n",
}
PEOPLE = {"Knows": [("1", "2"), ("2", "1"), ("1", "3")], "Likes.truth": [("1", "2")]}

_PIECE = re.compile(r"\w+|->|[<>=!]=|\s+|.")
_NUMBERS = ["0", "-1", "0.0", "1e-320", "1e30", "1e50", "1e308", "1e999", "4294967296", "9" * 5000]
_ODD = [*_NUMBERS, "\0", "é", "\ud800", "\x1b[2J", "/*", "\r", "\\", "x" * 300, "(" * 60, "٣"]
_JSON_ODD = ["null", "NaN", "-Infinity", "[]", "{}", "[" * 2000, "\\ud800", "\\u0000", "//", "'"]
_YAML_ODD = ["~", "*known", "&known ", "<<: ", "? ", "--- ", "|", "%YAML 1.1\n", "\\U7fffffff"]
_YAML_ODD += [f"!!{tag} " for tag in ("binary", "set", "omap", "int", "null", "python/name:id")]
_VALUES = [None, True, -1, 2**70, 1e308, float("nan"), "", ".", "x" * 5000, "\0", "\ud800", "*"]
_VALUES += [[], {}, [[]], [None], [{}], [[[1]]], {"": None}]


def damaged_text(random, text, pieces):
    own = _PIECE.findall(text)
    for _ in range(random.choice([1, 1, 2, 3])):
        at, chance = random.randrange(len(own) + 1), random.random()
        if chance < 0.4:  # one of its own sort often leaves the text sound, and so goes deeper
            sort = random.choice([str.isdigit, str.isupper, str.isalpha])
            if places := [i for i, piece in enumerate(own) if sort(piece)]:
                others = _NUMBERS if sort is str.isdigit else [own[i] for i in places]
                own[random.choice(places)] = random.choice(others)
        else:
            removed = random.choice([0, 1, 1, 1, 4, 1000])
            new = random.choice([pieces, own or pieces])
            own[at : at + removed] = random.choices(new, k=random.randint(0, 2))
    return "".join(own)


def damaged_tree(random, tree):
    """A copy of JSON-like data in which one part is gone, renamed or replaced."""
    tree = json.loads(json.dumps(tree))
    places = list(_places(tree))
    (parent, key), (donor, other) = random.choices(places, k=2)
    moved, chance = json.loads(json.dumps(donor[other])), random.random()
    if chance < 0.15:
        del parent[key]
    elif chance < 0.3 and isinstance(parent, dict):
        parent[str(other)] = parent.pop(key)
    else:
        parent[key] = moved if chance < 0.55 else random.choice(_VALUES)
    return tree


def _places(tree):
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])


def damaged_bytes(random, content):
    content = bytearray(content)
    for _ in range(random.randint(1, 3)):
        at, size = random.randrange(len(content) + 1), random.choice([1, 1, 2, 4, 8])
        new = random.choice([random.randbytes(size), b"\xff" * size, bytes(size), b"9" * size])
        content[at : at + random.choice([size] * 6 + [0, 10**6])] = new
    return bytes(content)


def damaged_array(random, array):
    chance = random.random()
    if chance < 0.5:
        array = array.copy()
        cells = random.choice([slice(None), random.randrange(array.size)])
        array.flat[cells] = random.choice([0, -1, 2, 1e-320, 1e50, -1e50, 1e308, np.nan])
        return array
    if chance < 0.7:
        return np.ones_like(
            array, random.choice(["?", "i1", "u8", "f2", ">f8", "c8", "U2", "M8[s]"])
        )
    reshaped = [array[:0], array[1:], array.T, array[None], array.ravel(), array.flat[0], -array]
    return random.choice([*reshaped, np.asfortranarray(array), np.concatenate([array, array])])


def _npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


class OutsideError(Exception):
    """The mutation might name a file elsewhere, so another is drawn."""


class Readers:
    """Each method damages a sound input and reads it. It returns what would use it."""

    def __init__(self, folder):
        self._folder = Path(folder)
        for name, text in FILES.items():
            self._write(name, text)
        self._pieces = [*_PIECE.findall("\n".join(STATEMENTS)), *_ODD]
        self._yaml = yaml.safe_dump(json.loads(json.dumps(CONFIG)), default_flow_style=None)
        self._given = read_config(self._write("sound.json", json.dumps(CONFIG))).predicates

    def statements(self, random):
        """The parser alone, whose every fault must have a place, an excerpt and a fix."""
        lines = "\n".join(random.sample(STATEMENTS, random.randint(1, 3)))
        sound, read = random.choice(
            [
                *[(lines, lambda text: read_model([Source("m", text)]))] * 6,
                (lines, lambda text: read_model([Source("m", text)], self._given)),
                ("admm(tolerance=1e-6, name='x', steps=-3)", parse_mode),
                ("Knows('1', 02)", lambda text: parse_ground_atom(text, self._given)),
            ]
        )
        try:
            read(damaged_text(random, sound, self._pieces))
        except pslpy.PSLError as error:
            assert all(f.place and f.excerpt and f.fix for f in error.faults), error
            raise

    def model(self, random):
        model = self._load(damaged_text(random, MODEL, self._pieces))
        return lambda: model.infer(PEOPLE, threads=1)

    def json(self, random):
        if random.random() < 0.5:
            return self._config("config.json", json.dumps(damaged_tree(random, CONFIG)))
        return self._config(
            "config.json", damaged_text(random, json.dumps(CONFIG), _ODD + _JSON_ODD)
        )

    def yaml(self, random):
        return self._config("config.yaml", damaged_text(random, self._yaml, _ODD + _YAML_ODD))

    def data(self, random):
        path = self._document("model.data", damaged_text(random, LEGACY, _ODD + _YAML_ODD))
        read_legacy(path)
        return lambda: pslpy.parse("\n".join(CONFIG["rules"])).infer(path, threads=1)

    def learned_text(self, random):
        text, content = self._learned
        return self._learned_pair(damaged_text(random, text, self._pieces), content)

    def tables_bytes(self, random):
        text, content = self._learned
        return self._learned_pair(text, damaged_bytes(random, content))

    def tables_inside(self, random):
        """The archive is sound, checksums and all, and one of its members is not."""
        text, content = self._learned
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            members = {name: file.read(name) for name in file.namelist()}
        name, chance = random.choice(list(members)), random.random()
        if chance < 0.1:
            members[random.choice([*members, "other"])] = members.pop(name)
        elif chance < 0.25:
            members[name] = damaged_bytes(random, members[name])
        elif chance < 0.5 or name == "manifest.npy":
            manifest = json.loads(np.load(io.BytesIO(members["manifest.npy"])).tobytes())
            manifest = json.dumps(damaged_tree(random, manifest)).encode()
            members["manifest.npy"] = _npy(np.frombuffer(manifest, np.uint8))
        else:
            members[name] = _npy(damaged_array(random, np.load(io.BytesIO(members[name]))))
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as file:
            for name, member in members.items():
                file.writestr(name, member)
        return self._learned_pair(text, packed.getvalue())

    @cached_property
    def _ward(self):
        return {name: rows for name, rows in clinic(Random(1), 3).items() if name != "Scan"}

    @cached_property
    def _learned(self):
        path = self._folder / "sound" / "learned.psl"
        pslpy.parse(LEARNED).learn(self._ward, output=path, threads=1)
        (tables,) = path.parent.glob("*.npz")
        return path.read_text().replace(tables.name, "tables.npz"), tables.read_bytes()

    def _learned_pair(self, text, content):
        (self._folder / "tables.npz").write_bytes(content)
        model = self._load(text)
        return lambda: model.infer(self._ward, threads=1)

    def _load(self, text):
        if re.search(r"""['"]/|\.\.[/'"]""", text):
            raise OutsideError
        return pslpy.load(self._write("model.psl", text))

    def _config(self, name, text):
        config = read_config(path := self._document(name, text))
        for phase in PHASES:
            config.sources(phase), config.inputs(phase), config.mode(phase)
        return lambda: pslpy.load(path).infer(threads=1)

    def _document(self, name, text):
        path = self._write(name, text)
        if re.search(r"\.\.|\\|/(?!2\b)|[^\w]/", text):  # else no path can leave the folder
            for parent, key in _places(read_document(path, path.suffix != ".json").value):
                if isinstance(parent[key], str) and re.search(r"^/|\.\.", parent[key]):
                    raise OutsideError
        return path

    def _write(self, name, text):
        (self._folder / name).write_bytes(text.encode(errors="surrogatepass"))
        return self._folder / name

    def outcome(self, reader, seed, use=True):
        """`refused`, `read` or `used`. Any other ending raises."""
        random = Random(f"{reader} {seed}")
        while True:
            try:
                with _patience(), warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    infer = getattr(self, reader)(random)
                    if not (use and infer):
                        return "read"
                    _check(infer())
                    return "used"
            except OutsideError:
                continue
            except pslpy.PSLError as error:
                assert b"\x1b" not in str(error).encode(), "a message could drive the terminal"
                return "refused"


def _check(result):
    result.summary()
    if result.status == "solved":
        assert not np.isnan(result.objective), "a solved objective is not a number"
        assert all(result[name].value.between(0, 1).all() for name in result)


class HangError(BaseException):
    """Nothing that guards against ordinary errors catches it."""


@contextmanager
def _patience():
    def give_up(*_):
        raise HangError

    before = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def tally(reader, seeds):
    endings, sparing = Counter(), PLAN[reader][1]
    with tempfile.TemporaryDirectory() as folder:
        readers = Readers(folder)
        for seed in seeds:
            try:
                endings[readers.outcome(reader, seed, use=seed % sparing == 0)] += 1
            except (Exception, HangError):
                endings["failed"] += 1
                print(f"{reader} {seed}:", traceback.format_exc(-2)[-900:], file=sys.stderr)
    return endings


def main(only=None, seeds=None):
    rows, cores = [], 1 if only else available_threads()
    with ProcessPoolExecutor(cores) as pool:
        for reader in [only] if only else PLAN:
            wanted = range(*map(int, seeds.split(":"))) if seeds else range(PLAN[reader][0])
            size = -(-len(wanted) // cores)
            shares = [wanted[at : at + size] for at in range(0, len(wanted), size)]
            total = sum(pool.map(partial(tally, reader), shares), Counter())
            endings = {name: f"{total[name]:,}" for name in ("refused", "read", "used", "failed")}
            rows.append({"reader": reader, "mutations": f"{total.total():,}", **endings})
    print_table(rows)
    return any(row["failed"] != "0" for row in rows)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
