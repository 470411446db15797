// Sends each change to the app, and shows the parts of the page that it answers with.
"use strict";
const { address, mostBytes } = document.body.dataset;
const byId = (id) => document.getElementById(id);
const shown = {};
let queue = Promise.resolve();
let pending = 0;
let timer;
let pressed = false;

function complain(message) {
  byId("trouble").textContent = message;
  byId("trouble").hidden = !message;
}

// What is open, focused or scrolled stays so.
function replace(part, html) {
  const active = document.activeElement;
  const open = [...part.querySelectorAll("details[open]")].map((each) => each.id);
  const scrolled = [...part.querySelectorAll("fieldset > div")].map((each) => [each.id, each.scrollTop]);
  part.replaceChildren(document.createRange().createContextualFragment(html));
  for (const id of open) byId(id)?.setAttribute("open", "");
  for (const [id, top] of scrolled) byId(id)?.scrollTo(0, top);
  if (!active.isConnected) byId(active.id)?.focus({ preventScroll: true });
}

function show({ parts, progress }) {
  const active = document.activeElement;
  const typing = active.type === "text" && active.dataset.typing;
  let held = false;
  for (const [id, html] of Object.entries(parts)) {
    if (shown[id] === html) continue;
    if (pressed || (typing && byId(id).contains(active))) held = true;
    else replace(byId(id), (shown[id] = html));
  }
  for (const line of document.querySelectorAll("[data-progress]")) {
    const [label, done, total, seconds] = progress[line.dataset.progress] ?? ["Done", 0, 0, 0];
    line.querySelector("span").textContent = `${label}\u2026 ${seconds} s`;
    Object.assign(line.querySelector("progress"), { hidden: !total, value: total && done / total });
  }
  return held || Object.keys(progress).length > 0;
}

// One request at a time, so that choices arrive in their order.
function send(path, options) {
  clearTimeout(timer);
  pending += 1;
  document.body.ariaBusy = true;
  queue = queue.then(async () => {
    let busy = false;
    try {
      const response = await fetch(address + path, options);
      if (!response.ok) complain(await response.text());
      else if (pending === 1) busy = show(await response.json());
    } catch {
      complain("The app does not answer, or the file cannot be read. If the app was stopped, start it again.");
    }
    if (--pending) return;
    document.body.ariaBusy = busy;
    byId("copying")?.setAttribute("hidden", "");
    timer = setTimeout(() => send("state"), busy ? 200 : 10000);
  });
}

function post(path, body) {
  complain("");
  send(path, { method: "POST", body });
}

function upload(card, file) {
  if (!file) return;
  if (file.size > mostBytes) {
    return complain(`${file.name} is over the app's limit of ${mostBytes / 2 ** 30} GB. The command takes larger files.`);
  }
  byId("copying").hidden = false;
  post(`add/${card}?name=${encodeURIComponent(file.name)}`, file);
}

addEventListener("input", ({ target }) => (target.dataset.typing = "yes"));
addEventListener("change", ({ target }) => {
  delete target.dataset.typing;
  if (target.type === "file") return upload(target.closest("[data-card]").dataset.card, target.files[0]);
  const field = target.closest("[data-key]");
  const inputs = target.type === "checkbox" ? [...field.querySelectorAll(":checked")] : [target];
  post(`choose/${field.dataset.key}`, JSON.stringify(inputs.map((each) => each.value)));
});
addEventListener("click", ({ target }) => {
  if (target.dataset.action) post(target.dataset.action);
  if (target.dataset.answer) post(`choose/${target.dataset.answer}`, JSON.stringify([target.value]));
});
// A button that is replaced between the press and the release would get no click.
addEventListener("pointerdown", ({ target }) => (pressed = target.matches("button, a")));
for (const kind of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(kind, () => (pressed = false));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  const card = event.target.closest("[data-card]")?.dataset.card;
  if (event.dataTransfer.files.length > 1) complain("Drop one file at a time. A box for another sheet appears after the first.");
  else if (card) upload(card, event.dataTransfer.files[0]);
  else complain("Drop the file on one of the boxes of step 1.");
});
addEventListener("pagehide", () => navigator.sendBeacon(`${address}closed`));
addEventListener("pageshow", () => send("state"));
history.replaceState(null, "", address);
