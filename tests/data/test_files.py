import csv
import gzip
import io
import random
import re
import subprocess
import sys
import warnings
from pathlib import Path
from random import Random

import pytest

from pslpy import PSLWarning
from pslpy.data.digits import read_numbers
from tests.data.loading import KNOWS, SMOKES, atoms, dataset, refusal

CLEAN = {("ann", "bob"): 0.5, ("bob", "Zoë"): 1.0}
SAVED = {
    "tabs": ("Knows.tsv", "ann\tbob\t0.5\nbob\tZoë\t1\n"),
    "letter case": ("KNOWS.TXT", "ann\tbob\t0.5\nbob\tZoë\t1"),
    "value left out": ("knows.csv", "ann,bob,.5\nbob,Zoë\n"),
    "value left out first": ("knows.csv", "bob,Zoë\nann,bob,5E-1\n"),
    "byte-order mark": ("Knows.csv", '\ufeff"ann",bob,0.5\r\nbob,Zoë,1\r\n'),
    "mixed line ends": ("Knows.csv", "ann,bob,0.5\r\r\nbob,Zoë,1\n"),
    "old line ends": ("Knows.csv", "ann,bob,0.5\rbob,Zoë,1\r"),
    "decimal commas": ("Knows.csv", "ann;bob;0,5\nbob;Zoë;1,0\n"),
    "quoted decimal commas": ("Knows.csv", 'ann,bob,"0,5"\nbob,Zoë,1\n'),
    "per cent": ("Knows.csv", "ann,bob,50%\nbob,Zoë,TRUE\n"),
    "tabs in csv": ("Knows.csv", "ann\tbob\t0.5\nbob\tZoë\t1\n"),
    "commas in txt": ("Knows.txt", "ann,bob,0.5\nbob,Zoë,1\n"),
    "spaces": ("Knows.txt", "ann bob 0.5\nbob Zoë 1\n"),
    "padding": ("Knows.csv", "ann, bob, 0.5\nbob, Zoë, 1\n"),
    "quotes between tabs": ("Knows.tsv", '"ann"\t"bob"\t0.5\n"bob"\t"Zoë"\t1\n'),
    "empty rows": ("Knows.csv", "\n,,\nann,bob,0.5\n  \n,,\nbob,Zoë,1\n\n"),
    "empty columns": ("Knows.csv", ",ann,bob,0.5,,\n,bob,Zoë,1,,\n"),
    "header": ("Knows.csv", "person,person,score\nann,bob,0.5\nbob,Zoë,1\n"),
    "header in another order": ("Knows.csv", "value,Person,Person\n0.5,ann,bob\n1,bob,Zoë\n"),
    "header repeated": ("Knows.csv", "a,b,value\nann,bob,0.5\na,b,value\nbob,Zoë,1\n"),
    "header with more": ("Knows.csv", "Person,note,Person,value\nann,x,bob,0.5\nbob,,Zoë,1\n"),
    "pandas index": ("Knows.csv", ",from,to,weight\n0,ann,bob,0.5\n1,bob,Zoë,1\n"),
    "title": ("Knows.csv", "Who knows whom\nann,bob,0.5\nbob,Zoë,1\n"),
    "title and header": ("Knows.csv", "Survey;;\n;;\nfrom;to;p\nann;bob;0,5\nbob;Zoë;1\n"),
    "notes and header": ("Knows.csv", "Made:,May\n\nPerson,Person,value\nann,bob,0.5\nbob,Zoë,1\n"),
    "comments": ("Knows.txt", "# Nodes: 3, Edges: 2\n# From\tTo\nann\tbob\t0.5\nbob\tZoë\n"),
    "title with a comma": ("Knows.csv", "Us, 2024\nA,B,value\nann,bob,0.5\nbob,Zoë,1\n"),
    "separator line": ("Knows.csv", "sep=;\nann;bob;0,5\nbob;Zoë;1\n"),
    "exact repeat": ("Knows.csv", "ann,bob,0.5\nbob,Zoë,1\nann,bob,0.50\n"),
    "gzip": ("Knows.CSV.GZ", gzip.compress("ann,bob,0.5\nbob,Zoë,1\n".encode())),
}


@pytest.mark.parametrize("case", SAVED)
def test_a_file_as_saved_gives_the_clean_result(folder, case):
    assert atoms(folder(dict([SAVED[case]]))) == CLEAN


@pytest.mark.parametrize(
    ("declaration", "text", "rows"),
    [
        (KNOWS, "Person,Person\nann,bob\n", ["ann bob"]),
        (KNOWS, "person1,person2\nann,bob\n", ["ann bob"]),
        (KNOWS, "person1,person2\nperson3,person4\n", ["person1 person2", "person3 person4"]),
        (KNOWS, "person1,person2\n", ["person1 person2"]),
        (KNOWS, "source,target\n1,2\n", ["1 2"]),
        (KNOWS, "ann,truth\n", ["ann truth"]),
        (KNOWS, "ann,bob,\nbob,cat,\n", ["ann bob", "bob cat"]),
        (KNOWS, "0,1\t1,1\n0,0\t1,0\n", ["0,1 1,1", "0,0 1,0"]),
        (KNOWS, "Person,Person\n", []),
        (KNOWS, "", []),
        ("observed Knows(A: P, B: P)", "B,A\nann,bob\nbob,cat\n", ["bob ann", "cat bob"]),
        ("observed Knows(A: P, B: P)", "B,A\n1,2\n", ["2 1"]),
        ("observed Knows(A: P, B: P)", "a,b\nc,d\n", ["a b", "c d"]),
        ("observed Knows(A: P, B: P)", "A,B\nC,D\n", ["A B", "C D"]),
        ("observed Knows(Person)", "Our smokers\nPerson\nann\n", ["ann"]),
        ("observed Knows(Person)", "Person\nann\nPerson\n", ["ann", "Person"]),
        ("observed Knows(Person)", "ann\n\nbob\ncat\n", ["ann", "bob", "cat"]),
        ("observed Knows(Person)", "person\nann\n", ["ann"]),
    ],
)
def test_the_declaration_tells_a_header_from_an_atom(folder, declaration, text, rows):
    found = atoms(folder({"Knows.csv": text}), declaration)
    assert found == {tuple(row.split()): 1.0 for row in rows}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Smokes.csv", '007\n7\nNA\n1e3\n"O\'Neil, Zoë"\n'),
        ("Smokes.tsv", "O'Neil, Zoë\n007\n7\nNA\n1e3\n"),
        ("Smokes.txt", 'NA\r\n007\r\n7\r\n1e3\r\n"O\'Neil, Zoë"\r\n'),
    ],
)
def test_constants_are_exact(folder, name, text):
    found = atoms(folder({name: text}), SMOKES)
    assert set(found) == {("007",), ("7",), ("NA",), ("1e3",), ("O'Neil, Zoë",)}


@pytest.mark.parametrize(
    "odd", ['"ann"', '5" nail', '"open', '"Al" Yankovic', "a\\tb", "#1", "'x'"]
)
def test_quotes_between_tabs_are_part_of_the_constant(folder, odd):
    found = atoms(folder({"Knows.tsv": f"{odd}\tbob\nbob\t{odd}\n"}))
    assert set(found) == {(odd, "bob"), ("bob", odd)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,0.5\n\nc,d,1.5\n", "Knows.csv:3: the value '1.5' is not a number in [0, 1]"),
        ("a,b,-0.1\n", "Knows.csv:1: the value '-0.1'"),
        ("a,b,-1\n", "Knows.csv:1: the value '-1'"),
        ("a,b,NaN\nc,d,1\n", "Knows.csv:1: the value 'NaN'"),
        ("a,b,high\n", "Knows.csv:1: the value 'high'"),
        ("1,2,1\n3,4,inf\n", "Knows.csv:2: the value 'inf'"),
        ("a,b,0.5\nc,d,\n", "Knows.csv:2: the value is missing"),
        (",b,0.5\n,d,1\n", "Knows.csv:1: argument 1 of Knows is missing"),
        ('"a\nb",c\nd\n', "Knows.csv:3: found 1 column, but Knows takes 2 arguments"),
        ("a\na,b\n", "Knows.csv:1: found 1 column"),
        ("a,b,0,5\n", "Knows.csv:1: found 4 columns"),
        ("1,2\n" * 50 + "1,2,1,,,x\n", "Knows.csv:51: found 6 columns"),
        ('a,b\nc,"d\ne,f\n', "Knows.csv:2: a quote opens a cell here"),
        (
            "a,b,0.5\nc,d\na,b,0.6\n",
            "Knows.csv:3: Knows(a, b) has two values: 0.6 here, and 0.5 at",
        ),
        ("source,target\nann,bob\n", "Knows.csv:1: the first row, 'source, target', is ambiguous"),
        ("x,y\n1,2\n3,4\n5,6\n", "could be a header or an atom of Knows"),
        (b"a,b\nZo\xeb,c\n", "Knows.csv:2: this is not UTF-8 text"),
        ("a,b\n" + "x" * 200_000 + ",c\n", "Knows.csv:2: this row is over 128 KiB long"),
    ],
    ids=lambda given: given[:20],
)
def test_a_bad_file_is_refused_with_its_line(folder, text, message):
    assert message in refusal(folder({"Knows.csv": text}))


@pytest.mark.parametrize("title", ["Our list\n\n", "Smokers\n\n", "Who smokes\n", "List\nPerson\n"])
def test_a_title_above_a_bare_list_is_ambiguous(folder, title):
    message = refusal(folder({"Smokes.csv": f"{title}ann\nbob\n"}), SMOKES)
    assert "could be a title or an atom" in message


@pytest.mark.parametrize("name", ["Knows.tsv.gz", "Knows.parquet"])
def test_a_damaged_file_is_refused(folder, name):
    assert f"{name}: cannot read it" in refusal(folder({name: "ann\tbob\n"}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Survey\nann,bob\n", "Knows.csv:1: 'Survey' is too short for an atom"),
        ("who,whom,much\nann,bob,1\n", "Knows.csv:1: 'who, whom, much' has no value"),
        ("who,whom\nann,bob\nbob,cat\ncat,ann\n", "Knows.csv:1: 'who, whom' was read as an atom"),
        ("ann,bob\nbob,ann \ncat,ann\n", "Knows.csv:2: .* at the edge of 'ann '"),
    ],
)
def test_a_doubtful_reading_is_announced(folder, text, message):
    with pytest.warns(PSLWarning, match=message):
        dataset(folder({"Knows.csv": text}))


@pytest.mark.parametrize("name", ["it's", "a[1]", "a*", "a?", "c0=5", "back\\slash", "~", "$1"])
def test_any_folder_name_works(folder, name):
    folder({f"{name}/Knows.tsv": "ann\tbob\n", "a1/Knows.tsv": "wrong\tfile\n"})
    assert atoms(name) == {("ann", "bob"): 1.0}


@pytest.mark.parametrize("seed", range(30))
def test_what_the_csv_module_writes_reads_back(folder, seed):
    warnings.simplefilter("ignore", PSLWarning)  # of line breaks at the edges of constants
    chance = random.Random(seed)
    separator = chance.choice(",;\t")
    pieces = ["7", "07", "x", "é", "x y", ",", ";", '"', "\n", "\t", "'", "\\", "NA", "#"]
    words = ["".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in range(30)]
    rows = {(chance.choice(words), chance.choice(words)): chance.random() for _ in range(80)}
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=separator,
        lineterminator=chance.choice(["\n", "\r\n"]),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    )
    writer.writerows([["Person", "Person", "value"]] * (seed % 2))
    writer.writerows([*atom, value] for atom, value in rows.items())
    name = "Knows.tsv" if separator == "\t" else "Knows.csv"
    assert atoms(folder({name: text.getvalue()})) == rows


@pytest.mark.parametrize("late", ["07", "-1", "1e3", "1.0", "2147483648", "9" * 30, "x", "٣"])
@pytest.mark.parametrize("value", ["", "\t1"])
def test_text_after_many_numbers_stays_exact(folder, late, value):
    rows = [(str(i), str(i + 1)) for i in range(100)] + [("7", late)]
    text = "".join(f"{a}\t{b}{value}\n" for a, b in rows)
    assert set(atoms(folder({"Knows.tsv": text}))) == set(rows)


def test_the_reader_of_numbers_agrees_with_splitting():
    chance, accepted = random.Random(0), 0
    cells = ["0", "5", "10", "999", "2147483647"] * 8 + ["", "00", "05", "2147483648", " 1", "1\r2"]
    for _ in range(3000):
        separator, ending = chance.choice("\t,"), chance.choice(["\n", "\r\n"])
        rows = [chance.choices(cells, k=chance.choice([2] * 9 + [1, 3])) for _ in range(3)]
        text = ending.join(map(separator.join, rows)) + chance.choice(["", ending])
        plain = all(
            len(row) == 2 and all(re.fullmatch("0|[1-9][0-9]*", c) and int(c) < 2**31 for c in row)
            for row in rows
        )
        columns = read_numbers(text.encode(), 0, separator, 2)
        if plain or columns is not None:
            assert columns.T.astype(str).tolist() == [row for row in rows if row != [""]]
            accepted += 1
    assert accepted > 500


def test_files_load_without_the_heavy_libraries(folder):
    folder({"Knows.csv": "ann,bob,0.5\n"})
    script = (
        "import sys\n"
        "from pslpy.data import inputs, load, output, store\n"
        "from pslpy.language import check, source\n"
        "model = check.read_model([source.Source('m', '1: !Knows(A, B)')])\n"
        "data = load.load(inputs.find_inputs('.', model), model, store.Store())\n"
        "rows = data.listings['KNOWS'].observations\n"
        "data.store.decode(data.store.encode(['cat']))\n"
        "output.write_atoms(data.store, 'out', {'KNOWS': ('ab', rows.arguments, rows.values)})\n"
        "print([name for name in ('pandas', 'pyarrow', 'sqlalchemy') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize("seed", range(100))
def test_a_spreadsheet_export_gives_the_clean_rows(folder, seed):
    random = Random(seed)
    names = ["Who", "Whom", "Place"][: random.randint(1, 3)]
    pool = random.choice([["ann", "bob", "cy"], ["1", "14", "007"], ["Bo Yu", "O'Neil, Zoë", "Cy"]])
    valued, separator = random.random() < 0.7, random.choice(";;,\t")
    clean = {
        tuple(random.choices(pool, k=len(names))): random.choice([0.5, 0.25]) if valued else 1
        for _ in range(random.choice([2, 20]))
    }
    rows = random.choice([[], [["Friends export 2024"]], [["Who knows whom, by survey"], []]])
    rows.append(names + ["Value"] * valued)
    for atom, value in clean.items():
        number = str(value).replace(".", "," if separator == ";" else ".")
        rows += [[*atom, *[number] * valued]] + [[]] * (random.random() < 0.2)
    width, text = max(2, len(names) + valued + random.randint(0, 1)), io.StringIO()
    csv.writer(text, delimiter=separator).writerows(row + [""] * (width - len(row)) for row in rows)
    declaration = f"observed Knows({', '.join(f'{name}: {name}Type' for name in names)})"
    assert atoms(folder({"Knows.csv": text.getvalue()}), declaration) == clean


def test_a_note_under_the_rows_does_not_make_spaces_the_separator(folder):
    message = refusal(folder({"Knows.csv": "ann,bob,0.5\n\nSource: survey\n"}))
    assert "Knows.csv:3: found 1 column" in message


def test_a_title_may_have_fewer_cells_than_the_header(folder):
    source = folder({"Knows.csv": "Exported,2024-01-01\nPerson,Person,value\nann,bob,0.5\n"})
    assert atoms(source) == {("ann", "bob"): 0.5}
    Path("one.csv").write_text("Survey;\nPerson;Value\nann;0,5\n")
    assert atoms({"Smokes": "one.csv"}, SMOKES) == {("ann",): 0.5}


def test_a_constant_may_start_like_a_comment(folder):
    source = folder({"Knows.csv": "# from,to,how well\n# 1 fan,bob,0.5\nann,cy,1\n"})
    assert atoms(source) == {("# 1 fan", "bob"): 0.5, ("ann", "cy"): 1}
