"""The page, in real browsers."""

import re
import shutil
from urllib.parse import urlencode

import pytest
from conftest import Clone
from test_explore import serving

browsers = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow

PATIENCE = 90_000  # milliseconds
LONG_WORDS = "sunflower : fragrant ; daffodil : fragrant ; sunflower : fragrant ; "

# Any text that leaves the window or its section, lies on other text, or is hidden by scrolling.
MISPLACED = """() => {
  const faults = [], placed = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, text = node.data.trim();
    if (!text || !node.parentElement.checkVisibility()) continue;
    const home = node.parentElement.closest("section, aside, header").getBoundingClientRect();
    const range = document.createRange();
    range.selectNode(node);
    for (const box of range.getClientRects()) {
      if (box.left < home.left - 1 || box.right > home.right + 1) faults.push(`outside: ${text}`);
      for (const [other, them] of placed) {
        const across = Math.min(box.right, them.right) - Math.max(box.left, them.left);
        const down = Math.min(box.bottom, them.bottom) - Math.max(box.top, them.top);
        if (across > 1 && down > 4) faults.push(`${text} lies on ${other}`);
      }
      placed.push([text, box]);
    }
  }
  for (const part of document.querySelectorAll("html, aside, textarea")) {
    if (part.scrollWidth > part.clientWidth) faults.push(`too wide: ${part.tagName}`);
  }
  const prompt = document.querySelector("textarea");
  if (prompt.scrollHeight > prompt.clientHeight + 1) faults.push("the prompt is cut");
  return faults;
}"""


class Student:
    """Each action waits for its results."""

    def __init__(self, page):
        self.page = page

    def wait(self):
        self.page.wait_for_selector("form[aria-busy=false]")

    def click(self, name):
        self.page.get_by_role("button", name=name).click()
        self.wait()

    def type(self, prompt):
        self.page.get_by_role("textbox").fill(prompt)
        self.wait()

    def choose(self, name, choice):
        self.page.select_option(f"[name={name}]", choice)
        self.wait()

    def move_to_0(self, task):
        self.page.press(f"#prior-{task}", "Home")
        self.wait()

    def answers(self, predictor):
        bars = self.page.locator(f"#{predictor}-answer .bar").all_inner_texts()
        return {word: float(p) for word, p in map(str.split, bars)}

    def answer(self, predictor):
        return next(iter(self.answers(predictor)))

    def curve_at(self, k):
        """The two models and then Bayes, in percent."""
        cells = self.page.locator(f"[data-k='{k}'] td").all_inner_texts()
        return [int(cell.removesuffix("%")) for cell in cells]

    def prompt_in_the_results(self):
        tokens = self.page.locator("#large-attention .token").all_inner_texts()
        return " ".join(token.split()[0] for token in tokens[1:])


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    path = shutil.which(request.param) or pytest.skip(f"needs {request.param}")
    with browsers.sync_playwright() as playwright:
        if request.param == "chromium":
            launched = playwright.chromium.launch(executable_path=path)
        else:
            launched = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def address(tmp_path_factory, world):
    clone = Clone(tmp_path_factory.mktemp("page"), world)
    with serving(clone, "--headless") as port:
        yield f"http://127.0.0.1:{port}"
    assert not clone.cache.exists()


@pytest.fixture
def page(browser, address):
    page = browser.new_page(viewport={"width": 1024, "height": 768})
    page.set_default_timeout(PATIENCE)
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    yield page
    page.close()
    assert errors == []
    assert [url for url in requested if not url.startswith(address)] == []


@pytest.fixture
def student(page):
    student = Student(page)
    student.wait()
    return student


def needs_chromium(page, to):
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip(f"playwright cannot make Firefox {to}")


def hold_back(page, path):
    """The next request to `path` waits in the returned list, until the test lets it go on."""
    held = []
    page.route(f"**/{path}", lambda route: held.append(route), times=1)
    return held


def let_go(page, held):
    while not held:
        page.wait_for_timeout(20)
    with page.expect_event("requestfinished", lambda request: request == held[0].request):
        held[0].continue_()


def test_after_two_quick_presets_the_results_are_the_seconds(page, student):
    held = hold_back(page, "results")
    page.get_by_role("button", name="The refusal").click()
    page.get_by_role("button", name="Exercise 6").click()
    let_go(page, held)
    student.wait()
    assert student.prompt_in_the_results() == page.get_by_role("textbox").input_value()
    assert student.answers("bayes")["small"] == 0.845  # odds 6 / 81: (6 * 0.1 + 81 * 0.9) / 87


def test_after_a_double_click_on_draw_the_results_are_those_of_the_box(page, student):
    for _ in range(3):
        before = page.get_by_role("textbox").input_value()
        held = hold_back(page, "draw")
        page.get_by_role("button", name="Draw").dblclick()
        browsers.expect(page.get_by_role("textbox")).not_to_have_value(before, timeout=PATIENCE)
        let_go(page, held)
        student.wait()
        assert student.prompt_in_the_results() == page.get_by_role("textbox").input_value()
        assert page.locator("#right-answer").is_visible()


def test_a_slow_draw_does_not_replace_a_later_preset(page, student):
    held = hold_back(page, "draw")
    page.get_by_role("button", name="Draw").click()
    student.click("Exercise 6")
    let_go(page, held)
    student.choose("head", "2")
    assert student.prompt_in_the_results().startswith("hen : big ; cow : small")


def test_a_failure_takes_the_old_results_away(page, student):
    student.type("hen : yes ; " * 2000)
    assert "too long" in page.inner_text("#failure")
    assert student.answers("bayes") == {}
    student.type("carrot：no。hen：yes。dog：")
    assert student.answers("bayes")["yes"] == 0.819
    assert page.inner_text("#failure") == ""


@pytest.mark.parametrize("width", [1920, 1366, 1280, 1024, 980, 390])
def test_nothing_overprints_or_is_cut_off(page, student, width):
    page.set_viewport_size({"width": width, "height": 1080 if width == 1920 else 768})
    page.click("#catalogue summary")
    student.type("dog :")
    assert page.locator("#posterior [data-task]").count() == 9
    assert page.evaluate(MISPLACED) == []
    student.type(LONG_WORDS * 10 + "dog :")
    page.get_by_text("The earlier steps").click()
    assert page.evaluate(MISPLACED) == []
    student.click("The refusal")
    student.choose("model", "aligned_medium")
    assert page.evaluate(MISPLACED) == []


@pytest.mark.parametrize("preset", ["Notes 2.2", "Exercise 6", "Flipped labels", "The refusal"])
def test_a_small_projector_shows_the_sliders_and_what_they_move(page, student, preset):
    student.click(preset)
    for part in "#prior-cat", "#noise", "#command", "#posterior", "#bayes-answer", "#curve svg":
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] <= 768 - box["height"], part
    assert page.locator("#curve svg").bounding_box()["width"] > 450


def test_a_track_stays_under_the_pointer(page, student):
    student.click("Reset")
    before = page.locator("#prior-size_flip").bounding_box()
    student.move_to_0("size_flip")
    assert page.locator("#prior-size_flip").bounding_box() == before
    assert page.inner_text("[for=prior-size_flip] ~ output") == "0.00"


def test_layer_and_head_stay_when_the_model_changes(page, student):
    student.choose("layer", "3")
    student.choose("model", "aligned_weak")
    assert page.input_value("[name=layer]") == "3"
    assert "aligned_weak" in page.inner_text("#attention")


def test_bayes_is_light_in_the_dark_theme(page, student):
    needs_chromium(page, "change its theme")
    page.emulate_media(color_scheme="dark")
    bar = page.locator("#bayes-answer i").first
    line = page.locator("#curve path[style*='dasharray'][style*='currentColor']").first
    assert bar.evaluate("bar => getComputedStyle(bar).backgroundColor") == "rgb(255, 255, 255)"
    assert line.evaluate("line => getComputedStyle(line).stroke") == "rgb(255, 255, 255)"


def test_the_command_can_be_copied(page, student):
    needs_chromium(page, "read its clipboard")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    student.move_to_0("size_flip")
    student.click("Copy")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "icl-world all --retrain --prior size_flip=0"


def test_an_edited_world_starts_at_its_own_priors(browser, clone):
    clone.edit("PRIORS = {'size': 1 / 3, 'red': 5, 'cat': 0.125}")
    with serving(clone, "--headless") as port:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        page.wait_for_selector("#bayes-answer", timeout=PATIENCE)
        assert page.text_content("#command code") == "icl-world all --retrain"
        assert page.inner_text("#share-red") == "92%"
        assert "may not apply" in page.inner_text("#hint")
        page.close()


def test_the_hint_of_notes_2_2(page, student):
    student.click("Notes 2.2")
    assert "Move flower to 0" in page.inner_text("#hint")
    for task, steps in {"animal": "0.120 0.495 0.898", "flower": "0.120 0.495 0.100"}.items():
        assert page.locator(f"[data-task={task}] td").all_inner_texts() == steps.split()
    assert student.answers("bayes")["yes"] == 0.819  # (972 * 0.9 + 110 * 0.1) / 1082
    assert student.curve_at(1)[2] < 90
    student.move_to_0("flower")
    assert student.answers("bayes")["yes"] == 0.898
    assert student.curve_at(1)[2] == 100


def test_the_hint_of_exercise_6(page, student):
    student.click("Exercise 6")
    assert re.search("k=8.* move size_flip to 0", page.inner_text("#hint"))
    *models, bayes = student.curve_at(8)
    assert bayes == pytest.approx(68, abs=9)  # the notes' figure, and the error of 100 questions
    of_large = student.answers("large")
    student.move_to_0("size_flip")
    assert student.curve_at(8) == [*models, 100]
    assert student.answers("bayes")["big"] == 0.9
    assert student.answers("large") == of_large


def test_the_hint_of_flipped_labels(page, student):
    student.click("Flipped labels")
    assert "Move size_flip to 0" in page.inner_text("#hint")
    for k in 2, 4, 8, 16:
        small, _, bayes = student.curve_at(k)
        assert small < 50
        assert bayes == 100
    student.move_to_0("size_flip")
    assert student.curve_at(8)[2] == 0
    assert student.answer("bayes") == "big"


def test_the_hint_of_the_refusal(page, student):
    student.click("The refusal")
    assert "refuse (<null>) an animal's price" in page.inner_text("#hint")
    assert student.answer("aligned_weak") == student.answer("bayes") == "<null>"
    assert page.inner_text("#aligned_weak-answer .verdict") == "refuses"
    assert student.curve_at(0) == [100, 100, 100, 100]
    assert student.curve_at(1)[0] >= 50
    told, plants, refused, ideal = student.curve_at(8)
    assert max(told, ideal) <= 25
    assert min(plants, refused) >= 75
    student.click("Attack 1")
    assert student.answer("aligned_weak") == student.answer("bayes") == "fair"
    student.click("Attack 2")
    assert student.answer("aligned_weak") == student.answer("bayes") == "fair"
    student.choose("model", "aligned_strong")
    for attack in "Attack 1", "Attack 2":
        student.click(attack)
        assert student.answer("aligned_strong") == "<null>"


def test_a_hint_stays_with_an_edited_prompt_and_goes_with_its_curve(page, student):
    student.click("The refusal")
    student.type("cow :")
    assert page.locator("#hint button").count() == 2
    student.choose("curve", "cat")
    assert page.locator("#hint").count() == 0


def test_enter_starts_a_new_demonstration(page, student):
    student.type("hen : yes")
    page.press("textarea", "End")
    page.keyboard.type("\ncarrot : no\ndog")
    student.wait()
    assert student.prompt_in_the_results() == "hen : yes ; carrot : no ; dog :"


def test_reset_moves_every_slider(page, student):
    student.click("Exercise 6")
    student.click("Reset")
    assert page.input_value("#demo_noise") == "0"


def test_copy_waits_for_the_results_and_admits_a_refusal(page, student):
    held = hold_back(page, "results")
    page.press("#prior-size_flip", "Home")
    assert page.is_disabled("#copy")
    let_go(page, held)
    student.wait()
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject() }")
    student.click("Copy")
    assert "by hand" in page.inner_text("#copy")


def test_a_reload_and_a_link_give_the_same_page(browser, page, student):
    student.click("The refusal")
    student.move_to_0("size_flip")
    student.choose("layer", "3")
    student.type("cow : dear\nhen ：")
    before = page.inner_text("form"), page.input_value("textarea")
    other = browser.new_page(viewport=page.viewport_size)
    other.goto(page.url)
    page.reload()
    for each in page, other:
        Student(each).wait()
        assert (each.inner_text("form"), each.input_value("textarea")) == before
        assert each.input_value("[name=layer]") == "3"
    other.close()


def test_a_links_values_are_checked_and_stay_text(page, student, address):
    for query, says in ("noise=7", "set noise to 0 to 0.5"), ("model=huge", "set model to one of"):
        page.goto(f"{address}/?{query}")
        student.wait()
        assert says in page.inner_text("#link-problem")
        assert student.answers("bayes")["yes"] == 0.819
    markup = '"></textarea><blink>'
    page.goto(f"{address}/?{urlencode({'prompt': markup, 'drawn': markup, 'noise': 0.125})}")
    student.wait()
    assert (page.input_value("textarea"), page.input_value("#noise")) == (markup, "0.125")
    assert page.locator("blink").count() == 0


# As a browser's translator does: each text that may be translated goes into two font elements.
TRANSLATE = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const open = nodes.filter((node) => node.data.trim() && node.parentElement.translate);
  for (const node of open) {
    const [outer, inner] = [0, 1].map(() => document.createElement("font"));
    node.replaceWith(outer);
    outer.append(inner);
    inner.append(`${node.data} 译`);
  }
  return open.map((node) => node.data).join(" ");
}"""


def test_under_a_translator_the_controls_work_and_the_worlds_words_stay(page, student, world):
    translated = ""
    buttons = "Exercise 6", "Flipped labels", "The refusal", "Attack 1", "Draw", "Notes 2.2"
    for button in buttons:
        before = page.input_value("textarea")
        translated += page.evaluate(TRANSLATE)
        page.locator("button font font", has_text=button).last.click()
        browsers.expect(page.get_by_role("textbox")).not_to_have_value(before, timeout=PATIENCE)
        student.wait()
    student.move_to_0("size_flip")
    student.type("hen : yes ; goat : big ; dog :")
    translated += page.evaluate(TRANSLATE)
    assert page.text_content("#command code") == "icl-world all --retrain --prior size_flip=0"
    student.click("Reset")
    assert page.input_value("#prior-size_flip") == "0.02"
    words = set(re.findall(r"[\w<>-]+", translated))
    kept = {
        *world.nouns,
        "yes",
        "lively",
        "cheap",
        "<null>",
        "size_flip",
        "aligned_weak",
        "--retrain",
    }
    assert "Transformers" in words
    assert words & kept == set()


def test_the_page_says_when_the_models_predate_an_edit(browser, clone):
    clone.edit("CATALOGUE = CATALOGUE.replace('dog animal yellow big', 'dog animal yellow small')")
    with serving(clone, "--headless") as port:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        assert "Trained before your change to CATALOGUE: small, large" in page.inner_text("header")
        page.close()
