"""Declarations, predicates given by a config, and model files."""

import subprocess
import sys

import pytest

from pslpy.errors import PSLError
from pslpy.language.check import read_model
from pslpy.language.grammar import load_parser
from pslpy.language.kinds import canonical
from pslpy.language.model import Argument, Evaluation, Mode, Predicate
from pslpy.language.source import Source, read_source

GIVEN = {
    "AGE": Predicate("Age", (Argument(kind="UniqueIntID"), Argument(kind="Double"))),
    "NAME": Predicate("Name", (Argument(kind="UniqueIntID"), Argument())),
    "BUY": Predicate("Buy", (Argument(kind="UniqueIntID"),), force_open=True),
}


def read(*texts, given=None):
    return read_model([Source(f"m{at}", text) for at, text in enumerate(texts)], given)


def test_every_statement():
    model = read(
        "1: knows(A, B) & Old(A) -> Trusts(A, B)",
        """
        target   Trusts(A: Person, B: Person) where Knows(A, C) & (Knows(C, B) | B == C)
        observed Knows(Person, Person)
        observed Alike(Name, Name) = jaro_winkler(prefix=0.1)
        latent   Member(Person, one G: Group, Colour)
        domain   Group = -1..2
        domain   Colour = {red, 'sky blue', 007}
        infer    admm(tolerance=1e-6)
        learn    dcd
        evaluate trusts: auroc, f1(threshold=0.4)
        weights  'a b.npz'
        """,
    )
    trusts, knows, alike, member, old = model.predicates.values()
    assert trusts.arguments == (Argument("A", "Person"), Argument("B", "Person"))
    assert trusts.where.parts[0].variables == ("A", "C")
    assert (knows.name, knows.role, old.role, old.arity) == ("Knows", "observed", None, 1)
    assert alike.function == Mode("jaro_winkler", {"prefix": 0.1})
    assert (member.role, member.arguments[1]) == ("latent", Argument("G", "Group", one=True))
    assert model.domains == {"Group": ("-1", "0", "1", "2"), "Colour": ("red", "sky blue", "007")}
    assert model.modes == {"infer": Mode("admm", {"tolerance": 1e-6}), "learn": Mode("dcd")}
    metrics = (Mode("auroc"), Mode("f1", {"threshold": 0.4}))
    assert model.evaluations == (Evaluation("TRUSTS", metrics),)
    assert model.weights_file.text == "a b.npz"


def test_one_implies_a_sum_after_the_written_rules():
    written, implied = read("target L(Item, one Item)\nL(Item_0, +Item_1) = 1 .").rules
    assert (implied.terms, implied.constant) == (written.terms, -1)
    assert (implied.implied, implied.hard, implied.equality) == (True, True, True)
    assert implied.span.text == "target L(Item, one Item)"


def test_where_may_call_an_unnamed_argument_by_its_type():
    (label, _) = read("target Label(Doc, one Topic) where New(Doc)").predicates.values()
    assert [argument.name for argument in label.arguments] == ["Doc", None]


def test_a_variable_bound_in_one_alternative_is_unbound_in_the_other():
    with pytest.raises(PSLError, match="m0:1:35: the variable C is unbound"):
        read("target T(A: P) where K(A, C) | !K(C, A)")


def test_keywords_are_not_reserved():
    model = read(
        "target target(one one, where: one) where where(where)\n"
        "1 per(per, fixed): observed(per) & infer(fixed) -> target(per, fixed)\n"
        "1: domain(X) <= 1 per(X)\nevaluate target: infer"
    )
    assert list(model.predicates) == ["TARGET", "WHERE", "OBSERVED", "INFER", "DOMAIN", "PER"]
    assert model.rules[0].per == ("per", "fixed")
    assert model.predicates["TARGET"].one == 0


def test_constants_take_their_given_kind():
    text = "1: Age('012', '1e2') & Name(P, '012') & P % '+09' & Name(Q, N) & N % '09' -> Buy(07)"
    (rule,) = read(text, given=GIVEN).rules
    constants = [a.text for t in rule.terms for a in t.atom.arguments if hasattr(a, "text")]
    assert constants == ["12", "100.0", "012", "7"]
    assert [(g.right.text, g.numeric) for g in rule.guards] == [("9", True), ("09", False)]


def test_a_filter_knows_its_kinds():
    (rule,) = read("Buy(+P) <= 1 . {P: P != '05'}", given=GIVEN).rules
    assert rule.filters[0][1].right.text == "5"


def test_a_statement_refines_a_given_predicate():
    model = read("target BUY(P: Person)\ndomain Person = {01, 2}", given=GIVEN)
    argument = Argument("P", "Person", kind="UniqueIntID")
    assert model.predicates["BUY"] == Predicate("Buy", (argument,), "target", force_open=True)
    assert model.domains == {"Person": ("1", "2")}
    assert list(model.predicates) == list(GIVEN)
    assert GIVEN["BUY"].role is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1: !Bye(P)", "did you mean Buy"),
        ("target Bye(P)", "did you mean Buy"),
        ("1: !Buy(P, Q)", "takes 1 argument, not 2"),
        ("target Buy(P, Q)", "takes 1 argument, not 2"),
        ("1: !Buy('ann')", "m0:1:9: 'ann' is not a whole number"),
        ("1: Name(P, N) -> Buy(N)", "N is of type UniqueIntID here, but UniqueStringID before"),
        ("1: Age(P, A) & A != '1' -> Buy(P)", "only identifiers can be compared"),
        ("1: Name(P, N) & P % N -> Buy(P)", "have no order"),
        ("Age(+P, A) <= 1 . {P: Buy(P)}", "Buy, which is open"),
    ],
)
def test_faults_against_given_predicates(text, message):
    with pytest.raises(PSLError, match=message):
        read(text, given=GIVEN)


def test_faults_of_all_sources_come_in_order():
    with pytest.raises(PSLError) as caught:
        read("1: A(X)\n2: & B(X)", "1: !A(X)", "domain D = 1..2")
    assert [fault.place for fault in caught.value.faults] == ["m0:1:6", "m0:2:2", "m2:1:8"]


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        (" 007", "UniqueStringID", " 007"),
        ("-007", "UniqueIntID", "-7"),
        ("-0", "Integer", "0"),
        ("2147483648", "Long", "2147483648"),
        ("0" * 5000 + "1", "Long", "1"),
        ("1.50", "Double", "1.5"),
    ],
    ids=range(6),
)
def test_canonical(text, kind, expected):
    assert canonical(text, kind) == expected


@pytest.mark.parametrize(
    ("text", "kind"),
    [("2147483648", "UniqueIntID"), ("1_0", "Long"), ("1.0", "Integer"), ("nan", "Double")],
)
def test_constants_that_do_not_fit(text, kind):
    with pytest.raises(PSLError, match=kind):
        canonical(text, kind)


def test_read_source(tmp_path):
    path = tmp_path / "m.psl"
    path.write_bytes("\ufeff1: !A('é')\r\n".encode())
    assert read_source(path) == Source(str(path), "1: !A('é')\r\n")
    for content, message in [(b"#\n'\xe9'", "m.psl:2: .* not UTF-8"), (b" " * 2**23, "limit")]:
        path.write_bytes(content)
        with pytest.raises(PSLError, match=message):
            read_source(path)
    for other in (tmp_path, tmp_path / "absent.psl"):
        with pytest.raises(PSLError, match="cannot read the model"):
            read_source(other)


def test_a_damaged_parser_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("PSLPY_CACHE_DIR", str(tmp_path))
    expected = load_parser.__wrapped__().parse("1 <= A(X) .", "statement")
    (cached,) = tmp_path.iterdir()
    size = cached.stat().st_size
    cached.write_bytes(cached.read_bytes()[: size // 2])
    for _ in ("rebuilt", "loaded"):
        assert load_parser.__wrapped__().parse("1 <= A(X) .", "statement") == expected
        assert cached.stat().st_size > size // 2


def test_the_parser_works_without_a_cache(monkeypatch):
    monkeypatch.setattr("pslpy.language.grammar.cache_folder", lambda: None)
    assert load_parser.__wrapped__().parse("admm", "mode").data == "mode"


def test_reading_a_model_does_not_import_numpy():
    code = (
        "import sys; from pslpy.language import check, source;"
        "check.read_model([source.Source('m', '1: !A(X)')]); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
