"""The page, in a real browser."""

import re
import shutil
import socket

import pytest

pytest.importorskip("marimo")
browsers = pytest.importorskip("playwright.sync_api")
expect = browsers.expect
expect.set_options(timeout=30_000)


def test_a_port_in_use_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("explore", "--port", taken.getsockname()[1])


def test_the_page_never_trains(clone):
    (clone.root / "checkpoints" / "small.npz").unlink()
    assert "icl-world train" in clone.run("explore", "--headless", status=2)[1]
    assert not clone.cache.exists()


@pytest.fixture
def page(clone):
    server, requested = clone.start("explore", "--headless"), []
    try:
        address = re.search(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
        with browsers.sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            page.on("request", lambda request: requested.append(request.url))
            page.goto(address)
            yield page
            server.terminate()
            assert "Traceback" not in server.communicate(timeout=60)[1]  # with the tab still open
    finally:
        server.kill()
        server.wait()
    assert [url for url in requested if not url.startswith((address, "data:", "blob:"))] == []


@pytest.mark.slow
def test_a_student_moves_a_prior_makes_mistakes_and_goes_on(page):
    def to_zero(name):
        page.locator(f"#slider-{name}").get_by_role("slider").press("Home")

    def type_in(prompt):
        page.get_by_role("textbox").fill(prompt)
        page.get_by_role("textbox").press("Enter")

    bayes, large = page.locator("#bayes-answer"), page.locator("#large-answer")
    expect(bayes).to_contain_text("yes 0.819")  # (972 * 0.9 + 110 * 0.1) / 1082
    page.get_by_role("button", name="Exercise 6").click()
    expect(bayes).to_contain_text("small 0.845")  # odds 6 / 81: (6 * 0.1 + 81 * 0.9) / 87
    of_large = large.text_content()
    to_zero("size_flip")
    expect(bayes).to_contain_text("big 0.900")
    expect(large).to_have_text(of_large)
    expect(page.get_by_text("icl-world all --retrain --prior size_flip=0")).to_be_visible()

    type_in("hen : yes ; <blink> :")
    expect(page.get_by_text("unknown word '<blink>'")).to_be_visible()
    type_in("hen : yes ; goat : big ; dog :")
    expect(page.get_by_text("they clash")).to_be_visible()
    for task in "cat", "color", "size", "price", "animal", "flower", "animal_flip", "symbol":
        to_zero(task)
    expect(page.get_by_text("every prior is 0").first).to_be_visible()
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_text("they clash")).to_be_visible()
    page.get_by_role("button", name="The refusal").click()
    expect(page.locator("#aligned_medium-answer")).to_contain_text("<null>")
