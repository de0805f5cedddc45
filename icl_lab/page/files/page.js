// Sends the controls to Python, and puts the results in their places. It computes nothing.

const form = document.querySelector("form");
const failure = document.querySelector("#failure");
const copy = document.querySelector("#copy");
let asking = false;

function controls() {
  return new URLSearchParams(new FormData(form)).toString();
}

async function ask(address, body) {
  const response = await fetch(address, { method: "POST", body }).catch(() => {
    throw new Error("The server has stopped. Run icl-world explore again, and open its address.");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

// One request at a time. If a control changes meanwhile, the reply is dropped and we ask again.
async function refresh() {
  for (const output of form.querySelectorAll("output[for]")) {
    output.value = Number(form.elements[output.htmlFor].value).toFixed(2);
  }
  form.ariaBusy = "true"; // page.css dims the old results
  copy.disabled = true; // until the command is that of these sliders
  copy.textContent = "Copy";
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
  history.replaceState(null, "", `?${asked}`); // so a reload or a link gives the same page
}

function show(html) {
  const parts = new DOMParser().parseFromString(html, "text/html");
  for (const place of form.querySelectorAll(".result")) {
    place.replaceChildren(...(parts.getElementById(place.id)?.childNodes ?? []));
  }
  failure.textContent = "";
  copy.disabled = !form.querySelector("#command code");
}

function fail(error) {
  show(""); // the old results belong to other controls
  failure.textContent = error.message;
}

function set(fields) {
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  refresh();
}

async function draw() {
  const before = form.elements.prompt.value;
  const fields = JSON.parse(await ask("draw", controls()));
  if (form.elements.prompt.value === before) set(fields); // or a later click has chosen a prompt
}

form.addEventListener("input", refresh);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("click", ({ target }) => {
  const button = target.closest("button"); // a translator wraps the button's text in elements
  if (button?.dataset.set) set(JSON.parse(button.dataset.set));
  if (button?.id === "draw") draw().catch(fail);
});
copy.addEventListener("click", () => {
  navigator.clipboard.writeText(form.querySelector("#command code").textContent).then(
    () => (copy.textContent = "Copied"),
    () => (copy.textContent = "Not allowed; copy it by hand"),
  );
});

refresh();
