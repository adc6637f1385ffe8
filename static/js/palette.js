// One box that finds cards, boards, pages and actions, and takes a typed command.
import { boardHead, focusedCard, make, openCard, openSheet, openVerb } from "./cards.js";

const COMMAND = /^\s*(\$\s+)?(hermes|cockpit)\s+flow(\s|$)/;
const PAGES = "#top :is(a[href]:not(.brand), [data-verb]), #board-head > .button, #board-menu a, #layouts a, #archive-toggle, #views-menu [data-verb]";
const dialog = document.getElementById("palette");
const input = document.getElementById("palette-text");
const list = document.getElementById("palette-options");
const note = document.getElementById("palette-note");
const options = () => [...list.querySelectorAll("[role=option]")];
const active = () => list.querySelector("[aria-selected=true]");
let card = "";
let search = null;
let settled = Promise.resolve();

export function openPalette(text = "") {
  card = openCard() ?? focusedCard()?.dataset.card ?? "";
  input.value = text;
  list.replaceChildren();
  dialog.showModal();
  settled = look();
}

async function look() {
  search?.abort();
  const { signal } = (search = new AbortController());
  const text = input.value;
  if (COMMAND.test(text)) {
    list.replaceChildren(option("Preview this command", () => runLine(text)));
    return finish();
  }
  try {
    const response = await fetch(`/palette/?${new URLSearchParams({ q: text.slice(0, 200), card })}`, { signal });
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    list.innerHTML = await response.text();
  } catch {
    if (signal.aborted) return;
    list.replaceChildren();
    return finish("The server did not answer. Try again, or reload the page.");
  }
  addPages(text.toLowerCase().split(/\s+/));
  finish();
}

function option(label, onclick) {
  const made = make("div", { role: "option", onclick });
  made.append(make("span", { textContent: label }));
  return made;
}

// Whatever the bar and the board's head offer, so that a new page needs no entry here.
function addPages(words) {
  const group = document.getElementById("palette-pages");
  const listed = new Set(options().map((each) => each.href));
  for (const control of document.querySelectorAll(PAGES)) {
    const label = (control.querySelector("span") ?? control).textContent.trim() || control.ariaLabel;
    const key = control.href ?? label;
    if (!label || listed.has(key) || !words.every((word) => label.toLowerCase().includes(word))) continue;
    listed.add(key);
    const made = group.appendChild(option(label, () => control.click()));
    made.prepend(control.querySelector("svg")?.cloneNode(true) ?? make("i", { className: "icon" }));
  }
  if (!group.querySelector("[role=option]")) group.remove();
}

function finish(trouble = "") {
  options().forEach((each, index) => {
    Object.assign(each, { id: `palette-option-${index}`, tabIndex: -1 });
    const key = each.dataset.does && document.querySelector(`#keys [data-opens="${each.dataset.does}"] dd`);
    if (key) each.append(make("small", { innerHTML: key.innerHTML }));
  });
  list.hidden = !options().length;
  input.ariaExpanded = String(!list.hidden);
  note.textContent = trouble || (list.hidden ? "Nothing matches." : "");
  activate(options()[0]);
}

function activate(chosen) {
  active()?.removeAttribute("aria-selected");
  if (!chosen) return input.removeAttribute("aria-activedescendant");
  chosen.ariaSelected = "true";
  input.setAttribute("aria-activedescendant", chosen.id);
  chosen.scrollIntoView({ block: "nearest" });
}

function runLine(line) {
  dialog.close();
  openSheet("POST", "/do/typed/line/", { line, _board: boardHead().board ?? "", csrfmiddlewaretoken: dialog.dataset.token });
}

input.addEventListener("input", () => (settled = look()));
// A one-line field would drop the line ends inside a pasted command's quotes.
input.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  if (input.value || !COMMAND.test(text)) return;
  event.preventDefault();
  runLine(text);
});
input.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  // The keys act on the results for what has been typed, however quickly.
  await settled;
  const all = options();
  if (step) activate(all.at((all.indexOf(active()) + step) % all.length));
  else if (dialog.open) active()?.click();
});
list.addEventListener("pointermove", ({ target }) => target.closest("[role=option]") && activate(target.closest("[role=option]")));
// Captured, so that the focus is back on the page before the option acts.
dialog.addEventListener(
  "click",
  ({ target }) => {
    const chosen = target.closest("[role=option]");
    if (chosen || target === dialog) dialog.close();
    if (chosen?.dataset.does) openVerb(chosen.dataset.does, [card]);
  },
  true,
);
document.addEventListener("click", ({ target }) => target.closest("[data-palette]") && openPalette());
