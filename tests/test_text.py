"""Whatever a constant or a name holds, it stays text, and comes back as it went in."""

import html.parser
import json
import re

import pandas as pd
import pytest

import pslpy
from pslpy.cli.main import main
from pslpy.spelling import atom_text, constant_text

ONE_LINE = [
    *("it's", '"quoted"', "'quoted'", 'a"b', "back\\slash\\", "\\N", "NULL", "nan", " edge ", "#1"),
    *("'); DROP TABLE constants; --", "$1 ? :name %s %(x)s {0} {{ 7*7 }}", "/* a, b */", "007"),
    *("<script>alert(1)</script>", "</code><img src=x onerror=y>", "&amp;", "../up", "/", "C:\\x"),
    *(
        "=1+1",
        "@SUM(A1)",
        "+1",
        "-1",
        "\x1b[2J",
        "\x1b]0;title\x07",
        "\x9b1m",
        "\u202egpj",
        "\ufeffé😀",
    ),
]
ANY = [*ONE_LINE, "tab\there", "two\nlines", "back\rover", "nul\0"]
DRIVES_A_TERMINAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
MODEL = """
observed Select(Table, Order)
target Drop(Table)
1 per(W): Select(I, W) -> Drop(I) ^2
1: !Drop(I) ^2
learn energy(rounds=2, refine=0, keep=last)
"""
pytestmark = pytest.mark.filterwarnings("ignore::pslpy.errors.PSLWarning")


def data(constants):
    return {
        "Select": [(text, text, 1.0) for text in constants],
        "Drop.truth": [(text, at % 2) for at, text in enumerate(constants)],
    }


def values(result):
    return dict(result["Drop"].to_numpy().tolist())


@pytest.fixture(scope="module")
def result():
    return pslpy.parse(MODEL, "<b>\x1b[2J.psl").infer(data(ANY))


@pytest.mark.parametrize("store", ["memory", "duckdb", "postgresql"])
def test_constants_in_rules_match_only_themselves(store, tmp_path, request):
    url = {"duckdb": f"duckdb:///{tmp_path}/it's.duckdb"}.get(store)
    url = request.getfixturevalue("postgres_server").url if store == "postgresql" else url
    wanted = {text: (at + 1) / 100 for at, text in enumerate(ANY)}
    quoted = {
        text: "'" + constant_text(text).removeprefix("'").removesuffix("'") + "'" for text in ANY
    }
    rules = [f"1: Drop(I) + Select(I, {quoted[t]}) = {1 + wanted[t]} ^2" for t in ANY]
    model = pslpy.parse("\n".join(["target Drop(Table)", "observed Select(Table, Order)", *rules]))
    assert values(model.infer(data(ANY), store=url)) == pytest.approx(wanted, abs=1e-3)


def test_each_atom_can_be_asked_for_as_it_is_spelt(result):
    for text in ANY:
        (row,) = result.groundings(rule=0, atom=atom_text("Drop", [text])).itertuples()
        assert atom_text("Select", [text, text]) in row.text


@pytest.mark.parametrize(("format", "constants"), [("tsv", ONE_LINE), ("parquet", ANY)])
def test_output_files_give_back_every_constant(format, constants, tmp_path):
    model, folder = pslpy.parse(MODEL), tmp_path / "it's {a}[1]* $x"
    result = model.infer(data(constants), output=folder, format=format)
    (written,) = (path for path in tmp_path.rglob("*") if path.is_file())
    if format == "tsv":
        read = [line.split("\t")[0] for line in written.read_bytes().decode().split("\n")[:-1]]
    else:
        read = pd.read_parquet(written).Table
    assert sorted(read) == sorted(constants)
    assert model.evaluate(folder, data(constants))["Drop"] == pytest.approx(result.metrics["Drop"])
    again = pslpy.parse("observed Drop(Table)\ntarget Copy(Table)\n1: Copy(I) = Drop(I) ^2")
    assert sorted(again.infer(folder)["Copy"].Table) == sorted(constants)


def test_a_learned_model_keeps_every_constant(tmp_path):
    path = tmp_path / "it's \"..\\\x1b[2J\n=1+1.psl"
    learned = pslpy.parse(MODEL).learn(data(ANY), output=path, report=tmp_path / "page.html")
    loaded = pslpy.load(path)
    assert sorted(loaded.table(0).W) == sorted(ANY)
    assert loaded.table(0).weight.nunique() > 1
    assert values(loaded.infer(data(ANY))) == values(learned.infer(data(ANY)))
    assert len(list(tmp_path.iterdir())) == 3
    Page((tmp_path / "page.html").read_text("utf-8"), scripts=0)


class Page(html.parser.HTMLParser):
    """The text of a page that has no markup of the user's."""

    def __init__(self, markup, scripts):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)
        assert "img" not in self.tags and self.tags.count("script") == scripts
        assert not DRIVES_A_TERMINAL.search(markup)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, text):
        self.text += text


def test_pages_show_markup_as_text(result, tmp_path):
    page = Page(result.report(tmp_path / "page.html").read_text("utf-8"), scripts=1)
    for text in filter(str.isprintable, ANY):
        assert atom_text("Drop", [text]) in page.text
    script = "<script>alert(1)</script>"
    assert script in Page(result.explain(f"Drop('{script}')")._repr_html_(), scripts=0).text
    assert script in Page(pslpy.parse(f"1: !A('{script}')")._repr_html_(), scripts=0).text
    Page(result._repr_html_(), scripts=0)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["infer"], 0),
        (["check"], 0),
        (["ground", "--solve"], 0),
        (["ground", "--json"], 0),
        (["explain", "Drop('\x1b[2J')"], 0),
        (["learn", "-o", "\x1b[2J.psl"], 0),
        (["infer", "-o", "\x1b[2J", "--format", "parquet"], 0),
        (["explain", "Drop('\x1b[3J')"], 2),
        (["infer", "-o", "\x1b[2J"], 2),
        (["infer", "--data", "\x1b[2J/none"], 2),
        (["infer", "--method", "\x1b[2J"], 2),
    ],
    ids=ascii,
)
def test_nothing_printed_drives_the_terminal(command, code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "\x1b[2J.tsv").touch()
    (tmp_path / "\x1b[1m.psl").write_text(MODEL + "1: Select(I, '\x1b[0m') -> Drop(I)")
    for name, rows in data(ANY).items():
        columns = [*"ab"[: len(rows[0]) - 1], "value"]
        pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "data" / f"{name}.parquet")
    assert main([command[0], "\x1b[1m.psl", *command[1:]]) == code
    out, err = capsys.readouterr()
    assert out + err and not DRIVES_A_TERMINAL.search(out + err)
    if "--json" in command:
        assert "\x1b[2J" in str(json.loads(out)).encode().decode("unicode_escape")


@pytest.mark.parametrize("name", ["../Up", "A/B", "A'; --", "<b>", "A\x1b"])
def test_a_config_cannot_name_a_predicate_so(name, tmp_path):
    config = {"rules": ["1: !A(X)"], "predicates": {f"{name}/1": {}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(pslpy.PSLError, match="is not a predicate's name"):
        pslpy.load(tmp_path / "config.json")
