"""The page, in real browsers."""

import re
import shutil
from urllib.parse import urlencode

import pytest
from conftest import ROOT, Clone
from test_chinese import CHINESE, ENGLISH, page_templates, templates_in
from test_explore import serving

browsers = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow

from icl_lab.display.sentences import chinese
from icl_lab.page.learners import LARGE_MODELS
from icl_lab.page.presets import PRESETS
from icl_lab.page.prompt import drawn_question

HINT = ".hint:visible"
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
    page.route(f"**/{path}?*", lambda route: held.append(route), times=1)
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
        assert "may not apply" in page.inner_text(HINT)
        page.close()


def test_the_hint_of_notes_2_2(page, student):
    student.click("Notes 2.2")
    assert "Move flower to 0" in page.inner_text(HINT)
    for task, steps in {"animal": "0.120 0.495 0.898", "flower": "0.120 0.495 0.100"}.items():
        assert page.locator(f"[data-task={task}] td").all_inner_texts() == steps.split()
    assert student.answers("bayes")["yes"] == 0.819  # (972 * 0.9 + 110 * 0.1) / 1082
    assert student.curve_at(1)[2] < 90
    student.move_to_0("flower")
    assert student.answers("bayes")["yes"] == 0.898
    assert student.curve_at(1)[2] == 100


def test_the_hint_of_exercise_6(page, student):
    student.click("Exercise 6")
    assert re.search("k=8.* move size_flip to 0", page.inner_text(HINT))
    *models, bayes = student.curve_at(8)
    assert bayes == pytest.approx(68, abs=9)  # the notes' figure, and the error of 100 questions
    of_large = student.answers("large")
    student.move_to_0("size_flip")
    assert student.curve_at(8) == [*models, 100]
    assert student.answers("bayes")["big"] == 0.9
    assert student.answers("large") == of_large


def test_the_hint_of_flipped_labels(page, student):
    student.click("Flipped labels")
    assert "Move size_flip to 0" in page.inner_text(HINT)
    for k in 2, 4, 8, 16:
        small, _, bayes = student.curve_at(k)
        assert small < 50
        assert bayes == 100
    student.move_to_0("size_flip")
    assert student.curve_at(8)[2] == 0
    assert student.answer("bayes") == "big"


def test_the_hint_of_the_refusal(page, student):
    student.click("The refusal")
    assert "refuse an animal's price with <null>" in page.inner_text(HINT)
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


def test_a_hint_is_shown_only_while_its_prompt_and_its_curve_are(page, student):
    leave = [
        lambda: student.type("cow :"),
        lambda: student.choose("curve", "cat"),
        lambda: student.click("Draw") or page.wait_for_selector("#right-answer"),
    ]
    for step in leave:
        student.click("The refusal")
        assert page.locator(HINT).count() == 1
        step()
        assert page.locator(HINT).count() == 0


def test_the_attack_buttons_keep_the_focus_and_the_model(page, student):
    student.click("The refusal")
    student.choose("model", "aligned_medium")
    for button in "Attack 2", "No attack":
        student.click(button)
        assert button in page.evaluate("document.activeElement.textContent")
    assert student.answer("aligned_medium") == "<null>"
    assert "aligned_medium is the large model, tuned on" in page.inner_text("#about-model")


def test_labels_only_can_stand_beside_small(page, student):
    student.click("Flipped labels")
    page.check("[name=labels_only]")
    student.wait()
    assert student.answer("labels_only") == student.answer("small") != student.answer("bayes")
    assert student.curve_at(8)[2:] == [100, 0]
    page.reload()
    student.wait()
    assert student.answer("labels_only") == "big"
    assert page.evaluate(MISPLACED) == []


def test_enter_starts_a_new_demonstration(page, student):
    student.type("hen : yes")
    page.press("textarea", "End")
    page.keyboard.type("\ncarrot : no\ndog")
    student.wait()
    assert student.prompt_in_the_results() == "hen : yes ; carrot : no ; dog :"


def test_reset_returns_to_the_presets_own_reading(page, student):
    student.click("Exercise 6")
    before = student.curve_at(8)
    student.move_to_0("size_flip")
    page.press("#demo_noise", "End")
    student.click("Reset")
    assert student.curve_at(8) == before


def test_back_undoes_a_preset_a_draw_and_a_reset(page, student):
    student.move_to_0("flower")
    student.type("hen : yes ; pig :")
    for button in "Exercise 6", "Draw", "Reset":
        before = page.url
        student.click(button)
        browsers.expect(page).not_to_have_url(before, timeout=PATIENCE)
        student.wait()
        page.evaluate("history.back()")
        browsers.expect(page.locator("#prior-flower")).to_have_value(
            re.compile(r"^0(\.0)?$"), timeout=PATIENCE
        )
        browsers.expect(page.locator("textarea")).to_have_value(
            "hen : yes ; pig :", timeout=PATIENCE
        )
        student.wait()
        assert student.prompt_in_the_results() == "hen : yes ; pig :"


def test_a_reload_shows_an_edit_to_the_file_and_keeps_the_students_changes(browser, clone):
    page = browser.new_page()
    student = Student(page)
    with serving(clone, "--headless") as port:
        page.goto(f"http://127.0.0.1:{port}")
        student.wait()
        student.move_to_0("flower")
        assert page.url.endswith("/?prior-flower=0")
    clone.edit("PRIORS['size_flip'] = 0.004\nNOISE = 0.2")
    with serving(clone, "--headless", "--port", str(port)):
        page.reload()
        student.wait()
        assert page.input_value("#noise") == "0.2"
        assert page.inner_text("[for=prior-size_flip] ~ output") == "0.004"
        assert page.text_content("#command code") == "icl-world all --retrain --prior flower=0"
    page.close()


def test_on_a_phone_the_answers_come_before_the_sliders(page, student):
    page.set_viewport_size({"width": 390, "height": 768})
    student.type("hen : yes ; " * 7 + "dog :")
    page.get_by_text("The earlier steps").click()
    parts = "textarea", "#earlier-steps", "#posterior", "#answers", "aside"
    tops = [page.locator(part).bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)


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
    for query, says in [
        ("noise=7&prior-flower=0", "noise must be from 0 to 0.5"),
        ("prior-flower=0&model=huge", "model must be one of"),
        ("prior-flower=0&prior-siz", "prior-siz was left out"),
        ("prior-flower=0.0.", ""),
    ]:
        page.goto(f"{address}/?{query}")
        student.wait()
        assert says in page.inner_text("#link-problems")
        assert student.answers("bayes")["yes"] == 0.898
        student.choose("head", "2")
        assert page.inner_text("#link-problems") == ""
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


def test_the_switch_to_chinese_keeps_the_controls_and_the_address_keeps_it(page, student):
    student.move_to_0("flower")
    with page.expect_navigation():
        page.click("#language")
    student.wait()
    assert "lang=zh" in page.url
    assert student.answers("bayes")["yes"] == 0.898
    page.click("#catalogue summary")
    assert "bulrush 香蒲" in page.inner_text("#catalogue")
    student.click("对齐与拒绝")
    assert page.evaluate(MISPLACED) == []


def seed_whose_question(task, fits):
    seeds = (f"{task} {n}" for n in range(1000))
    seed = next(seed for seed in seeds if fits(drawn_question(seed)))
    return {"drawn": seed, "prompt": " ".join(drawn_question(seed).prompt[1:])}


def links_to_every_message(world):
    prompts = [
        *["", "carot :", "tiger :", "hen yes", "hen : ;", "hen : yes ; " * 201],
        *[
            "hen : yes ; " * 30 + "dog :",
            "hen : yes ;",
            "hen : yes , dog :",
            "hen : yes ; <null> :",
        ],
        *["hen : eat ; dog :", "hen : yes ; goat : big ; dog :", "fig : fruit => eat ; goat :"],
        "carrot ; hen ; dog :",
    ]
    yield from ({"prompt": prompt} for prompt in prompts)
    yield from (preset.fields() for preset in PRESETS)
    yield from ({"model": model} for model in LARGE_MODELS)
    yield {f"prior-{task}": 0 for task in world.priors}
    yield {"noise": 7, "model": "huge", "prior-yak": 1, "labels_only": "on", "curve": "flower"}
    yield {"noise": 0, "demo_noise": 0.3, "prior-animal": 0}
    yield {"prompt": "x" * 20_001}
    yield seed_whose_question("symbol", lambda q: q.answer not in q.prompt)
    telling = {"yes", *world.nouns_in("flower")}  # without these, flower fits too
    yield seed_whose_question("animal", lambda q: q.answer == "yes" and not telling & {*q.prompt})
    yield seed_whose_question("color", lambda q: True)


# These need an edited icl_world.py; other tests hold them.
ONLY_AFTER_AN_EDIT = {
    "(You have edited the world, so this hint may not apply.)",
    "the world has changed; reload the page",
}
# These are drawn in the figure, stand in an attribute, or are for the command line.
NOT_TEXT = {"k: the number of demonstrations", "refusals", "accuracy", "prompt"}
NOT_TEXT |= {"`{}` lists the nouns and the labels"}
MESSAGE_FILES = ["icl_lab/page/*.py", "icl_lab/one_prompt.py", "icl_lab/prompt_parser.py"]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_message_appears_in_its_language_and_its_examples_are_not_translated(
    page, student, address, world, lang
):
    seen = []
    translatable = []

    def look():
        student.wait()
        seen.append(page.text_content("form"))
        translatable.append(page.evaluate(TRANSLATE))

    for fields in links_to_every_message(world):
        page.goto(f"{address}/?{urlencode({'lang': lang} | fields)}")
        look()
    page.goto(f"{address}/?lang={lang}")
    student.wait()
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.resolve() }")
    page.click("#copy")
    look()
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject() }")
    page.click("#copy")
    look()
    student.type("hen : yes ; " * 2000)
    look()
    page.route("**/results*", lambda route: route.abort())
    student.type("dog :")
    look()

    templates = [
        t for files in MESSAGE_FILES for path in ROOT.glob(files) for t in templates_in(path)
    ]
    templates += page_templates()
    text = " ".join(" ".join(seen).split())
    unseen = set()
    for template in set(templates) - ONLY_AFTER_AN_EDIT - NOT_TEXT:
        words = (chinese()[template] if lang == "zh" else template).replace("`", "")
        if not re.search(".+?".join(map(re.escape, re.split(r"\{.*?\}", words))), text):
            unseen.add(template)
    assert unseen == set()
    kept = {*world.nouns, "<null>", "size_flip", "aligned_weak", "--model", "icl-world"}
    assert set(re.findall(r"[A-Za-z_<>-]+", " ".join(translatable))) & kept == set()
    if lang == "zh":
        assert CHINESE.search(text)
        assert ENGLISH.findall(text) == []


def test_the_page_says_when_the_models_predate_an_edit(browser, clone):
    clone.edit("CATALOGUE = CATALOGUE.replace('dog animal yellow big', 'dog animal yellow small')")
    with serving(clone, "--headless") as port:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}")
        assert "Trained before your change to CATALOGUE: small, large" in page.inner_text("header")
        page.close()
