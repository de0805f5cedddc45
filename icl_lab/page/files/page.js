// Sends the controls to Python, and puts the results in their places. It computes nothing.

const form = document.querySelector("form");
const failure = document.querySelector("#failure");
const copy = document.querySelector("#copy");
const unsaid = JSON.parse(form.dataset.unsaid);
let asking = false;

function controls() {
  return new URLSearchParams(new FormData(form)).toString();
}

// Only what differs from icl_world.py, so that a reload shows an edit to that file.
function address() {
  const differing = [...new FormData(form)].filter(([name, value]) => {
    const isSlider = form.elements[name].type === "range"; // a browser keeps fewer digits
    return isSlider ? Math.abs(value - unsaid[name]) > 1e-9 : value !== unsaid[name];
  });
  return differing.length ? `?${new URLSearchParams(differing)}` : location.pathname;
}

// An error's message is HTML from our own server, in the page's language.
async function ask(path, body) {
  const url = `${path}?lang=${form.elements.lang.value}`;
  const response = await fetch(url, { method: "POST", body }).catch(() => {
    throw new Error(document.querySelector("#stopped").innerHTML);
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

// One request at a time. If a control changes meanwhile, the reply is dropped and we ask again.
async function refresh() {
  for (const output of form.querySelectorAll("output[for]")) {
    const value = Number(form.elements[output.htmlFor].value);
    output.value = value > 0 && value < 0.01 ? value.toPrecision(1) : value.toFixed(2);
  }
  form.ariaBusy = "true"; // page.css dims the old results
  copy.disabled = true; // until the command is that of these sliders
  copy.textContent = copy.dataset.copy;
  if (asking) return;
  asking = true;
  let asked, reply;
  do {
    asked = controls();
    reply = await ask("results", asked).catch((error) => error);
  } while (asked !== controls());
  asking = false;
  form.ariaBusy = "false";
  if (reply instanceof Error) return fail(reply);
  show(reply);
  history.replaceState(null, "", address());
}

function show(html) {
  const parts = new DOMParser().parseFromString(html, "text/html");
  for (const place of form.querySelectorAll(".result")) {
    place.replaceChildren(...(parts.getElementById(place.id)?.childNodes ?? []));
  }
  const hints = [...parts.querySelectorAll("[data-hint]")].map((hint) => hint.dataset.hint);
  for (const hint of form.querySelectorAll(".hint")) hint.hidden = !hints.includes(hint.dataset.hint);
  failure.textContent = "";
  copy.disabled = !form.querySelector("#command code");
}

function fail(error) {
  show(""); // the old results belong to other controls
  failure.innerHTML = error.message;
}

function changed() {
  document.querySelector("#link-problems").textContent = "";
  refresh();
}

// A button changes several controls at once, so Back undoes it.
function set(fields) {
  const before = address();
  history.replaceState(null, "", before);
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  if (address() !== before) history.pushState(null, "", address());
  changed();
}

function reset() {
  const presets = [...form.querySelectorAll("[data-preset]")];
  const last = presets.find((button) => button.dataset.preset === form.elements.preset.value);
  set(JSON.parse((last ?? presets[0]).dataset.sliders));
}

async function draw() {
  const before = form.elements.prompt.value;
  const fields = JSON.parse(await ask("draw", controls()));
  if (form.elements.prompt.value === before) set(fields); // or a later click has chosen a prompt
}

function speak(lang) {
  form.elements.lang.value = lang;
  location.replace(address());
}

window.addEventListener("popstate", () => location.reload()); // the server reads the address
form.addEventListener("input", changed);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("click", ({ target }) => {
  const button = target.closest("button"); // a translator wraps the button's text in elements
  if (button?.dataset.set) set(JSON.parse(button.dataset.set));
  if (button?.id === "reset") reset();
  if (button?.id === "draw") draw().catch(fail);
  if (button?.id === "language") speak(button.value);
});
copy.addEventListener("click", () => {
  navigator.clipboard.writeText(form.querySelector("#command code").textContent).then(
    () => (copy.textContent = copy.dataset.copied),
    () => (copy.textContent = copy.dataset.refused),
  );
});

refresh();
