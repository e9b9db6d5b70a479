"""The words that readers search for lead to the page that explains them."""

from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, unquote, urldefrag

import pytest
import yaml
from bs4 import BeautifulSoup

PHRASES = yaml.safe_load((Path(__file__).parents[3] / "book/_search.yml").read_bytes())
SEARCHES = {
    "credible interval": "how-to/reporting",
    "confidence interval": "how-to/reporting",
    "p-value": "how-to/reporting",
    "mixed model": "reference/multilevel",
    "random effects": "reference/multilevel",
    "logistic regression": "tutorials/nhanes2",
    "odds ratio": "tutorials/nhanes2",
    "Taylor linearisation": "reference/designs",
    "Taylor linearization": "reference/designs",
    "replicate weights": "reference/designs",
    "subpopulation": "reference/designs",
    "raking": "reference/calibration",
    "multiple imputation": "reference/missing-data",
    "robust standard errors": "reference/adjustment",
    "design effect": "reference/adjustment",
    "marginal effects": "reference/answers",
    "small area estimation": "tutorials/small_areas",
    "hazard ratio": "reference/survival",
    "svyglm": "how-to/from_r",
    "install": "tutorials/install",
    "margin of error": "reference/describing",
    "standardization": "reference/describing",
    "relative risk": "reference/hypotheses",
    "p value": "how-to/reporting",
    "glmer": "reference/multilevel",
    "rebuild": "rebuilding/reproducing",
    "read_nhanes2": "reference/api",
}
SPELLINGS = [
    ("margin of error", "Margins of errors"),
    ("stratum", "strata"),
    ("standardisation", "standardization"),
    ("penalised splines", "penalized spline"),
    ("neighbours", "neighbors"),
    ("labelled", "labeled"),
    ("centred", "centered"),
    ("p-value", "p value"),
    ("Kaplan–Meier", "kaplan meier"),
]
STUDIES = ("first_talk/", "second_talk/", "papers/", "evidence/")
READ = """items => items.map(item => ({
    link: item.querySelector("a").href,
    snippet: item.querySelector(".context").textContent,
    marked: [...item.querySelectorAll(".highlighted")].map(mark => mark.textContent),
}))"""


@pytest.fixture(scope="module")
def results(book, browser):
    """A function from a query to its results, best first. It fails if any script does."""
    with browser.new_context() as context:
        tab, errors = context.new_page(), []
        tab.on("pageerror", lambda error: errors.append(error.message))

        def find(query):
            errors.clear()
            tab.goto(f"{(book / 'search.html').as_uri()}?q={quote(query)}")
            tab.locator(".search-summary").filter(has_text="Search").wait_for(timeout=120_000)
            assert errors == []
            found = []
            for item in tab.locator("ul.search li").evaluate_all(READ):
                address, anchor = urldefrag(item["link"])
                page = address.removeprefix(f"{book.as_uri()}/").removesuffix(".html")
                found.append(SimpleNamespace(page=page, anchor=unquote(anchor), **item))
            return found

        yield find


@pytest.fixture(scope="module")
def search(results):
    """A function from a query to the pages that it finds."""
    return lambda query: [result.page for result in results(query)]


@pytest.mark.parametrize(("query", "page"), SEARCHES.items())
def test_the_page_is_among_the_first_three_found(search, query, page):
    assert page in search(query)[:3]


def test_a_search_for_mixed_models_finds_the_manual_and_then_the_study(search):
    assert search("mixed model")[:2] == ["reference/multilevel", "papers/multilevel"]


def test_every_page_that_is_given_phrases_exists(book):
    assert [page for page in PHRASES if not (book / f"{page}.html").exists()] == []


@pytest.mark.parametrize(("one", "other"), SPELLINGS)
def test_plurals_spellings_and_hyphens_change_nothing(search, one, other):
    assert search(one) == search(other) != []


@pytest.mark.parametrize(
    "spellings",
    [
        ("nonresponse", "non-response", "non response"),
        ("poststratification", "post-stratification"),
    ],
)
def test_a_word_is_found_whether_joined_or_split(search, spellings):
    joined, *split = map(search, spellings)
    assert joined
    for pages in split:
        assert pages[0] == joined[0]
        assert set(joined) <= set(pages)


@pytest.mark.parametrize("query", ["coverage", "bias", "posterior"])
def test_the_manual_comes_before_the_studies(search, query):
    pages = [page for page in search(query) if page.startswith(("reference/", *STUDIES))]
    is_study = [page.startswith(STUDIES) for page in pages]
    assert set(is_study) == {False, True}
    assert is_study == sorted(is_study)


@pytest.mark.parametrize("query", ["Efron", "proportional hazards", "Monte Carlo error"])
def test_a_result_comes_once_and_quotes_the_section_that_it_lands_on(book, results, query):
    found = results(query)
    assert len({result.page for result in found}) == len(found) > 0
    assert all(result.snippet for result in found)
    quoting = [result for result in found if result.marked and result.page != "reference/api"]
    assert quoting
    for result in quoting[:3]:
        page = BeautifulSoup((book / f"{result.page}.html").read_text("utf-8"), "html.parser")
        section = page.find(id=result.anchor)
        for inner in section.find_all("section"):
            inner.extract()
        assert result.marked[0] in " ".join(section.get_text().split())


def test_a_result_opens_at_its_section(results):
    [result] = [
        each for each in results("proportional hazards") if each.page == "reference/survival"
    ]
    assert result.anchor == "checking-proportional-hazards"


@pytest.mark.parametrize("query", ["xyzzy", "( [ *", "<b>xyzzy</b>"])
def test_a_query_with_no_answer_finds_nothing(search, query):
    assert search(query) == []


def test_the_search_box_of_any_page_leads_to_results(book, browser):
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto((book / "reference/survival.html").as_uri())
        tab.keyboard.press("Control+k")
        tab.keyboard.type("raking")
        tab.keyboard.press("Enter")
        tab.locator("ul.search a").first.click(timeout=120_000)
        tab.wait_for_url("**/reference/calibration.html#*")
