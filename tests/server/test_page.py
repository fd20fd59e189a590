"""The page in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = '😀 <img src=x onerror="document.title=1"> Der Hund'
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, client):
    """It must end with no script error, no request to another host, no element from a user's text, and no overflow."""
    page, errors, addresses = browser.new_page(viewport={"width": 380, "height": 700}), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(str(client.base_url))
    yield page
    assert not errors and all(address.startswith("http://127.0.0.1:") for address in addresses)
    assert (page.title(), page.locator("img").count()) == ("Loomlet", 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.close()


def submit(page, model, *texts, view=None):
    page.get_by_label("Model").select_option(model)
    if view:
        page.locator("nav").get_by_text(view).click()
    for i, text in enumerate(texts):
        page.locator("textarea").nth(i).fill(text)
    page.locator("form button").click()


def test_translation_marks_doubtful_lines(page, client, pairs):
    lines = [pairs[0][0], "Der Hund sieht 1.000 Katzen.", HOSTILE]
    submit(page, "de-en", "\n".join(lines))
    expect(page.locator("td:nth-child(2)")).to_have_text(client.models["de-en"].model.translate(lines))
    expect(page.locator("tr").nth(1)).not_to_have_class("doubtful")
    expect(page.locator("tr.doubtful").first).to_contain_text("a number changed")


def test_generation_streams_and_errors_show(page, client):
    submit(page, "writer", "a" * 9000)
    expect(page.get_by_role("alert")).to_contain_text("context holds")
    page.get_by_label("Temperature").fill("0")
    page.locator("textarea").fill(HOSTILE)
    page.locator("form button").click()
    expected = client.models["writer"].model.generate(HOSTILE, temperature=0, max_tokens=100)
    expect(page.locator("output")).to_have_text(HOSTILE + expected)


def test_labels_entities_and_answers(page, client):
    submit(page, "classify", HOSTILE)
    expect(page.locator("progress")).to_have_count(3)
    submit(page, "tag", HOSTILE)
    expect(page.locator("mark")).to_have_text(
        [x["text"] for x in client.models["tag"].model.predict(HOSTILE).prediction]
    )
    submit(page, "answer", "Wer?", HOSTILE)
    expect(page.locator("mark")).to_have_text(
        client.models["answer"].model.predict(("Wer?", HOSTILE)).prediction["text"]
    )
    expect(page.locator("output .text")).to_have_text(HOSTILE)


def test_attention_and_curves(page, client):
    submit(page, "classify", HOSTILE, view="Attention")
    found = client.models["classify"].model.attention(HOSTILE)
    expect(page.locator("rect")).to_have_count(len(found.keys) ** 2)
    page.get_by_label("Layer").select_option("1")
    page.get_by_label("Head").select_option("2")
    expected = 0.04 + 0.96 * round(float(found.weights[0, 1, 0, 0]), 3)
    expect(page.locator("rect").first).to_have_attribute("opacity", str(expected))
    page.get_by_label("Model").select_option("de-en")
    page.get_by_text("Training").click()
    expect(page.locator("polyline")).to_have_count(2)


def test_the_page_asks_for_the_key(page, running, folders):
    with running(folders[:1], key="open") as guarded:
        page.goto(str(guarded.base_url))
        page.get_by_label("API key").press_sequentially("open")
        page.keyboard.press("Enter")
        submit(page, "de-en", "Der Hund")
        expect(page.locator("td")).to_have_count(3)
