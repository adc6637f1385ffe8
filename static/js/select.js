// Choosing several cards, and the bar that offers what can be done to them.
import { boardHead, cardElement, cardsIn, make, offers, openVerb, say } from "./cards.js";

// The server has the same limit.
const MOST = 100;
const bar = document.getElementById("selection");
const actions = document.getElementById("selection-actions");
const chosen = new Set();
let anchor = null;
let asked = 0;

export const selection = () => [...chosen];

export function toggle(cards) {
  if ((boardHead().lane ?? "q") !== "q") return say("This lane is read-only. Type the command in the palette.");
  const ids = cards.map((card) => card.dataset.card);
  if (ids.every((id) => chosen.has(id))) ids.forEach((id) => chosen.delete(id));
  else add(ids);
  anchor = ids.at(-1);
  show();
}

function add(ids) {
  for (const id of ids) {
    if (chosen.size === MOST && !chosen.has(id)) return say(`A bulk action takes at most ${MOST} cards.`);
    chosen.add(id);
  }
}

export function clear() {
  chosen.clear();
  anchor = null;
  show();
}

async function show() {
  for (const id of chosen) if (!cardElement(id)) chosen.delete(id);
  for (const card of document.querySelectorAll("#page [data-card]")) {
    const selected = chosen.has(card.dataset.card);
    card.toggleAttribute("data-selected", selected);
    card.ariaDescription = selected ? "Selected" : null;
  }
  bar.hidden = !chosen.size;
  document.getElementById("selection-count").textContent = `${chosen.size} selected`;
  const mine = ++asked;
  const offered = chosen.size ? await offers(selection()) : { actions: [] };
  if (mine !== asked || !offered) return;
  const buttons = offered.actions.map(({ verb, label, cards }) => {
    const button = make("button", { type: "button", className: "button small", id: `each-${verb}`, textContent: label });
    button.dataset.verb = verb;
    if (cards < chosen.size) button.append(make("span", { className: "count", textContent: cards }));
    return button;
  });
  Idiomorph.morph(actions, buttons, { morphStyle: "innerHTML" });
}

function range(card) {
  const cards = cardsIn(document.getElementById("page"));
  const ends = [cards.indexOf(card), cards.indexOf(cardElement(anchor))].filter((index) => index >= 0);
  return cards.slice(Math.min(...ends), Math.max(...ends) + 1);
}

// Captured, so that a click which selects does not also open the card.
document.addEventListener(
  "click",
  (event) => {
    const card = event.target.closest("#page .tile");
    if (!card || !(event.shiftKey || event.target.closest(".pick"))) return;
    event.preventDefault();
    toggle(event.shiftKey ? range(card) : [card]);
  },
  true,
);
bar.addEventListener("click", ({ target }) => {
  const verb = target.closest("[data-verb]")?.dataset.verb;
  if (verb) openVerb(verb, selection());
  if (target.closest("#selection-clear")) clear();
});
document.addEventListener("bulk-done", ({ detail }) => {
  detail.cards.forEach((id) => chosen.delete(id));
  show();
  document.dispatchEvent(new Event("live:refresh"));
});
document.addEventListener("verb-done", () => chosen.size === 1 && clear());
document.addEventListener("live:morphed", () => chosen.size && show());
