"""The report in a real browser."""

import os

import pytest

from catalog import CatalogError
from tests.browser import CHROMIUM, chromium
from tests.models import base_model, chat_gguf, chat_model
from tests.writers import write

HOSTILE = [
    "</script><script>window.owned=1</script>",
    "<img src=//example.invalid/x onerror=window.owned=1>",
    "<!--",
    "\u202e\0",
    "{{ 7 }}",
]
HOSTILE_NAME = "<b onclick=window.owned=1>m"


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None and not os.environ.get("REQUIRE_BROWSER"):
        pytest.skip("no chromium on the PATH, so the report was not tested in a browser")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, samples, tmp_path):
    samples.ingest(base_model("base"), chat_model("chat", {"pad_token": HOSTILE[1]}), chat_gguf("converted.gguf"))
    samples.ingest(write("odd.json", {piece: 32000 + at for at, piece in enumerate(HOSTILE)}), name=HOSTILE_NAME)
    address, trouble = samples.report(output=tmp_path / "report.html").as_uri(), []
    page = browser.new_page()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    page.goto(address)
    yield page
    assert page.evaluate("window.owned") is None
    assert trouble == []
    page.close()


def answer(page, text):
    page.fill("#search", text)
    return page.inner_text("#answer")


def test_search(page):
    assert all(
        text in answer(page, "32,000") for text in ("[BOS]", "bracket-32k", "Unknown in 3 models", "Past the end in 3")
    )
    assert "An ordinary token in 3 models" in answer(page, "0")
    assert "Unassigned in 1 model: base" in answer(page, "401")
    assert all(text in answer(page, "IM_END") for text in ("401", "no id", "eos", "chat, converted"))
    assert "No model reserves" in answer(page, "nowhere")


def test_hostile_tokens_stay_text(page):
    text = answer(page, "32000-32004")
    assert all(piece in text for piece in (HOSTILE[0], "<!--", "\\u{202e}\\u{0}", HOSTILE_NAME))
    assert HOSTILE[1] in page.inner_text("#findings")
    assert page.locator("img, b").count() == 0


def test_zoom_and_hover(page):
    slots = page.locator("[aria-label$='bracket-32k'] .placeholder")
    assert slots.bounding_box()["width"] < 10
    page.click("#zooms button:has-text('32000')")
    assert slots.bounding_box()["width"] > 300
    slots.hover()
    assert "32012–32211" in page.inner_text("#tip")
    page.click("text=All ids")
    assert page.inner_text("#view") == "ids 0–128255"


def test_keyboard(page):
    page.focus("[aria-label$='gptj-chat']")
    assert "unknown" in page.inner_text("#tip")
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    assert "<|prompter|>" in page.inner_text("#tip")
    page.keyboard.press("Enter")
    assert page.inner_text("#view") == "ids 50398–50403"
    page.keyboard.press("Escape")
    assert page.inner_text("#view") == "ids 0–128255"


def test_sections_on_a_dark_phone(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    answer(page, "32000")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "Family of base · 3 models" in page.inner_text("#maps")
    assert "32000–32211" in page.inner_text("#conflicts")
    assert "Remedy: Name a token" in page.inner_text("#findings")
    assert "Cyrillic" in page.inner_text("#scripts")


def test_the_page_holds_each_set_once_and_no_ordinary_token(catalog, tmp_path):
    catalog.ingest(base_model("a"), base_model("b"))
    text = catalog.report(output=tmp_path / "report.html").read_text()
    assert (text.count('[399,"\\u003c|endoftext|\\u003e","special"]'), text.count("w140")) == (1, 0)
    with pytest.raises(CatalogError, match="the catalog itself"):
        catalog.report(output=catalog.path)
