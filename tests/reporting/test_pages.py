"""The reports and the notebook forms, in a real browser where there is one."""

import shutil

import numpy as np
import pytest

import pslpy
from pslpy.cli.main import main
from pslpy.locations import bundled
from pslpy.reporting.html import write_learning_report

MARKUP = "</script><img src=x onerror=document.title=1>"
MODEL = """
2: Ad(P) & (P != '<b>bold</b>') -> Buy(P) ^2
1: Pal(P, Q) & Buy(P) -> Buy(Q) ^2
1: !Buy(P) ^2
"""
DATA = {
    "Ad": ["ann", MARKUP],
    "Pal": [("ann", "bob"), (MARKUP, "bob")],
    "Buy.targets": ["ann", "bob", MARKUP],
    "Buy.truth": ["ann"],
}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*OFFLINE, "--disable-quic"])


@pytest.fixture
def page(browser):
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda asked: asked.is_navigation_request() or troubles.append(asked.url))
    yield page
    assert page.locator("img, b:text('bold')").count() == 0
    page.close()
    assert troubles == []


def test_report(page, tmp_path):
    result = pslpy.parse(MODEL, name=MARKUP).infer(DATA)
    page.goto(result.report(tmp_path / "run.html").as_uri())
    assert page.title() == f"Inference: {MARKUP}"
    assert set(result.metrics["Buy"]) == set(page.locator("#metrics dt").all_inner_texts())
    assert page.locator("#rules tr").count() == 1 + 3
    assert page.locator("#convergence polyline").count() >= 2
    assert page.locator("#values rect").count() == 2
    worst = result.groundings(violated=True)["text"].tolist()
    assert page.locator("#violated code").all_inner_texts() == worst

    shown = page.locator("summary:visible code")
    assert shown.count() == 3
    page.fill("#search", "BUY(bob)")
    assert shown.all_inner_texts() == ["Buy(bob)"]
    page.get_by_role("link", name="onerror").click()
    assert page.locator("details[open] summary code").all_inner_texts() == [
        f"Buy('{MARKUP}')",
        "Buy(bob)",
    ]
    page.fill("#search", "nobody")
    assert page.inner_text("#found") == "0 of 3 atoms match"


def test_learning_report(page, tmp_path):
    checked = pslpy.parse(MODEL)._definition.checked
    before, after = [np.ones(1)] * 3, [np.array([0.5]), np.array([-1.0, 4.0]), np.zeros(1)]
    curves = {MARKUP: ([0, 1, 2], [3.0, np.nan, 1.0]), "flat": ([0], [0.0]), "none": ([], [])}
    write_learning_report(tmp_path / "a.html", checked, {"rounds": 2}, curves, before, after)
    page.goto((tmp_path / "a.html").as_uri())
    assert page.locator("figcaption").all_inner_texts() == [MARKUP, "flat"]
    cells = page.locator("#weights td:last-child").all_inner_texts()
    assert [cell.strip() for cell in cells] == ["0.5", "-1 to 4", "0"]


def test_notebook_forms(page):
    model = pslpy.parse(MODEL)
    result = model.infer(DATA)
    for shown, text in (
        (model, "(P != '<b>bold</b>')"),
        (result, "solved"),
        (result.explain("Buy(bob)", depth=2), f"Buy('{MARKUP}')"),
        (result.explain(f"Ad('{MARKUP}')"), f"Ad('{MARKUP}') = 1 is observed"),
    ):
        page.set_content(shown._repr_html_())
        assert text in page.inner_text("body")


def test_a_large_report_says_what_it_chose(tmp_path):
    people = range(3000)
    data = {"Ad": [(p, p / 3000) for p in people], "Pal": [(0, 1)], "Buy.targets": list(people)}
    text = pslpy.parse(MODEL).infer(data).report(tmp_path / "run.html").read_text()
    assert "of the 3,000 targets are here" in text
    assert "<summary><code>Buy(2999)" in text
    assert 100 <= text.count("<details") <= 300


@pytest.mark.filterwarnings("ignore::pslpy.PSLWarning")
@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("Buy(P) >= 0.8 .\nBuy(P) <= 0.2 .", "cannot all hold"),
        ("1: Buy(P) <= 2", "in no grounding"),
    ],
)
def test_reports_of_runs_that_went_wrong(tmp_path, rules, expected):
    result = pslpy.parse(rules).infer({"Buy.targets": ["a"]})
    assert expected in result.report(tmp_path / "run.html").read_text()


def test_a_report_never_replaces_a_model(tmp_path):
    shutil.copytree(bundled("models") / "karate", tmp_path, dirs_exist_ok=True)
    model = tmp_path / "karate.psl"
    text = model.read_text()
    assert main(["infer", str(model), "--report", str(model)]) == 2
    assert main(["infer", str(model), "--report", str(model / "run.html")]) == 2
    assert model.read_text() == text
    assert main(["infer", str(model), "--report", str(tmp_path / "new" / "run.html")]) == 0
    assert "Faction(8, officer)" in (tmp_path / "new" / "run.html").read_text()
