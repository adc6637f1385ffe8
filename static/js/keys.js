// The keyboard. The sheet that "?" shows is the key map, so it cannot list a key that does nothing.
import { boardHead, cardElement, cardsIn, focusedCard, isOpening, openCard, say, tryVerb } from "./cards.js";
import { openPalette } from "./palette.js";
import { clear, selection, toggle } from "./select.js";

const CHORD_MS = 1500;
const page = document.getElementById("page");
const sheet = document.getElementById("keys");
const bindings = new Map([...sheet.querySelectorAll("[data-key]")].flatMap(({ dataset }) => dataset.key.split(" ").map((key) => [key, dataset])));
let chordUntil = 0;
let created = "";

const centre = (box) => ({ x: box.left + box.width / 2, y: box.top + box.height / 2 });

function neighbour(from, dx, dy) {
  const cards = cardsIn(page);
  if (dy && !from.closest(".graph")) {
    const line = from.closest(".column") ? cardsIn(from.closest(".column")) : cards;
    return line[line.indexOf(from) + dy];
  }
  // The nearest line of cards in that direction, and in it the card that is most nearly level.
  const here = centre(from.getBoundingClientRect());
  const ranked = cards.flatMap((card) => {
    const there = centre(card.getBoundingClientRect());
    const [across, down] = [there.x - here.x, there.y - here.y];
    const [ahead, aside] = dx ? [across * dx, down] : [down * dy, across];
    return ahead > 20 ? [{ card, cost: dx ? Math.round(ahead / 20) * 1e5 + Math.abs(aside) : ahead + 5 * Math.abs(aside) }] : [];
  });
  return ranked.sort((one, other) => one.cost - other.cost)[0]?.card;
}

function move(key, dx, dy) {
  const from = focusedCard();
  // Until a card has the focus, arrows scroll the page.
  if (openCard() || (!from && key.startsWith("Arrow"))) return false;
  const to = from ? neighbour(from, dx, dy) : cardsIn(page)[0];
  to?.focus({ preventScroll: true });
  to?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// Each returns false to leave the key to the browser.
const does = {
  down: (key) => move(key, 0, 1),
  up: (key) => move(key, 0, -1),
  left: (key) => move(key, -1, 0),
  right: (key) => move(key, 1, 0),
  open: () => document.activeElement.matches("[data-card]:not(a)") && document.activeElement.querySelector("a[data-drawer]")?.click(),
  select: () => !openCard() && focusedCard() && toggle([focusedCard()]),
  selectColumn: () => !openCard() && focusedCard() && toggle(cardsIn(focusedCard().closest("section, .graph, #page"))),
  clear: () => selection().length > 0 && clear(),
  palette: () => openPalette(),
  actions: () => (selection().length && !openCard() ? document.querySelector("#selection button").focus() : openPalette()),
  keys: () => sheet.showModal(),
  create() {
    const button = document.querySelector('#top [data-verb="create"]');
    if (button) button.click();
    else say("No card can be made from here. Open a board's lane q.");
  },
  workbench: () => location.assign("/"),
  board() {
    const links = [...document.querySelectorAll('#top a[href^="/b/"]')];
    (links.find((link) => link.pathname === `/b/${localStorage.getItem("last-board")}/`) ?? links[0])?.click();
  },
  layout: (key) => !openCard() && document.querySelectorAll("#layouts a")[key - 1]?.click(),
  filter() {
    const menu = document.getElementById("filter-menu");
    if (!menu || openCard()) return false;
    menu.open = true;
    menu.querySelector("a").focus();
  },
};

function act(verb) {
  const one = openCard() ?? (selection().length ? null : focusedCard()?.dataset.card);
  const ids = one ? [one] : selection();
  return ids.length > 0 && tryVerb(verb, ids);
}

function moveInMenu(event) {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key];
  const items = [...event.target.closest("details").querySelectorAll(".menu-list :is(a, button)")];
  if (!step) return;
  event.preventDefault();
  items.at((items.indexOf(event.target) + step) % items.length)?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  // A form that is a whole page has no sheet to open another in.
  if (event.defaultPrevented || event.isComposing || !document.querySelector("dialog#sheet") || document.querySelector("dialog:modal")) return;
  if (key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    return openPalette();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || isOpening() || document.querySelector("[data-verb].htmx-request")) return;
  if (target.isContentEditable || target.closest("input, textarea, select, form.verb")) return;
  if (target.closest("details.menu[open]")) return moveInMenu(event);
  const binding = bindings.get(event.timeStamp < chordUntil ? `g${key}` : key);
  chordUntil = key === "g" ? event.timeStamp + CHORD_MS : 0;
  if (binding && (binding.opens ? act(binding.opens) : does[binding.does](key)) !== false) event.preventDefault();
});

// A new card takes the focus when it appears, so that the next key acts on it.
document.addEventListener("verb-done", ({ detail }) => (created = detail.card));
document.addEventListener("live:morphed", () => {
  const card = created && cardElement(created);
  if (!card) return;
  created = "";
  if (!document.querySelector("dialog[open]") && !document.activeElement.matches("input, textarea, select")) card.focus();
});
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-keys]")) sheet.showModal();
  else if (target === sheet) sheet.close();
});
if (boardHead().board) localStorage.setItem("last-board", boardHead().board);
