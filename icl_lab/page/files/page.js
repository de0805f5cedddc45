// Sends the controls to Python, and puts the results in their places. It computes nothing.

const form = document.querySelector("form");
const failure = document.querySelector("#failure");
let asking = false;

function controls() {
  return JSON.stringify(Object.fromEntries(new FormData(form)));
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
  if (asking) return;
  asking = true;
  let asked, reply;
  do {
    asked = controls();
    reply = await ask("results", asked).catch((error) => error);
  } while (asked !== controls());
  asking = false;
  form.ariaBusy = "false";
  if (reply instanceof Error) fail(reply);
  else show(reply);
}

function show(html) {
  const parts = new DOMParser().parseFromString(html, "text/html");
  for (const place of form.querySelectorAll(".result")) {
    place.replaceChildren(...(parts.getElementById(place.id)?.childNodes ?? []));
  }
  failure.textContent = "";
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
  if (target.dataset.set) set(JSON.parse(target.dataset.set));
  if (target.id === "draw") draw().catch(fail);
  if (target.id === "copy") {
    navigator.clipboard.writeText(form.querySelector("#command code").textContent);
    target.textContent = "Copied";
  }
});
form.elements.prompt.addEventListener("keydown", (event) => {
  // The results follow each key, so Enter has no job, except in a Chinese input method.
  if (event.key === "Enter" && !event.isComposing && !event.shiftKey) event.preventDefault();
});

form.querySelector("nav button").click(); // the first preset
