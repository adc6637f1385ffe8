// What keys, drags, the palette and the selection share: the cards on the page, and opening a verb's form on them.
export const boardHead = () => document.getElementById("board-head")?.dataset ?? {};
export const cardsIn = (root) => [...root.querySelectorAll("[data-card]")].filter((card) => card.checkVisibility?.() ?? true);
export const cardElement = (id) => document.querySelector(`#page [data-card="${id}"]`);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const say = (text) => document.dispatchEvent(new CustomEvent("toast", { detail: { text } }));

// The card that is open, in the drawer or as the page.
export const openCard = () => location.pathname.match(/^\/c\/([^/]+)\/$/)?.[1];
export const focusedCard = () => document.activeElement.closest("#page [data-card]");

let origin = null;
let opening = 0;
// While a form is on its way, what is typed is meant for it and must not be taken for shortcuts.
export const isOpening = () => opening > 0;

function query(ids, flags = {}) {
  const lane = boardHead().lane && !openCard() ? { lane: boardHead().lane } : {};
  return new URLSearchParams([...ids.map((id) => ["id", id]), ...Object.entries({ ...lane, ...flags })]);
}

// What the server says can be done to these cards, or null when it cannot say.
export async function offers(ids) {
  const response = await fetch(`/offers/?${query(ids)}`).catch(() => null);
  return response?.ok && !response.redirected ? response.json() : null;
}

async function busy(work) {
  opening += 1;
  try {
    await work();
  } finally {
    opening -= 1;
  }
}

export function openSheet(method, url, values) {
  origin = { element: document.activeElement, card: focusedCard()?.dataset.card };
  // htmx has already shown a failure.
  return busy(() => htmx.ajax(method, url, { target: "#sheet", values }).catch(() => {}));
}

export function openVerb(verb, ids, flags = {}) {
  if (ids.length > 1) return openSheet("GET", `/do/${verb}/each/?${query(ids, flags)}`);
  return openSheet("GET", `/do/${verb}/?${new URLSearchParams({ id: ids[0], ...flags })}`);
}

export function tryVerb(verb, ids) {
  return busy(async () => {
    const offered = await offers(ids);
    if (!offered) say("The server did not answer. Try again, or reload the page.");
    else if (offered.objections[verb]) say(offered.objections[verb]);
    else await openVerb(verb, ids);
  });
}

function returnFocus() {
  if (!origin || document.getElementById("sheet").open) return;
  (origin.element.isConnected ? origin.element : cardElement(origin.card))?.focus({ preventScroll: true });
  origin = null;
}

document.addEventListener("verb-done", returnFocus);
document.addEventListener("close", ({ target }) => target.id === "sheet" && returnFocus(), true);
