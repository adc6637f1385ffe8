// Dragging a card opens the form of the verb that would take it there. The server says where it may go.
import { boardHead, cardElement, offers, openVerb } from "./cards.js";
import { selection } from "./select.js";

// The cards in the hand, and what the server offers for them once it has answered.
let drag = null;

function moveTo(target, offered = drag?.offered) {
  if (!target || !offered) return null;
  const { owner, stage, target: status } = target.dataset;
  const verb = owner ? !["-", offered.owner].includes(owner) && "assign" : stage ? offered.stages[stage] : offered.moves[status];
  const action = verb && !offered.objections[verb] && offered.actions.find((each) => each.verb === verb);
  return action && { ...action, flags: owner ? { to: owner } : verb === "stage" ? { to: stage ?? status } : {} };
}

const targetOf = (event) => event.target.closest?.("[data-target], [data-owner]");

function paint() {
  document.body.toggleAttribute("data-dragging", Boolean(drag?.offered));
  for (const target of document.querySelectorAll("[data-target], [data-owner]")) {
    const move = moveTo(target);
    if (move) target.dataset.drop = move.label;
    else delete target.dataset.drop;
    target.toggleAttribute("data-over", Boolean(move) && target === drag.over);
  }
  document.querySelectorAll("[data-lifted]").forEach((card) => card.removeAttribute("data-lifted"));
  if (drag?.offered) drag.ids.forEach((id) => cardElement(id)?.setAttribute("data-lifted", ""));
}

function end() {
  if (!drag) return;
  drag = null;
  paint();
}

document.addEventListener("dragstart", async (event) => {
  const id = event.target.closest?.(".tile")?.dataset.card;
  if (!id) return;
  if (boardHead().lane !== "q") return event.preventDefault();
  event.dataTransfer.effectAllowed = "all";
  const ids = selection().includes(id) ? [...new Set([id, ...selection()])] : [id];
  const mine = (drag = { ids, answer: offers(ids) });
  mine.offered = await mine.answer;
  paint();
});
for (const kind of ["dragenter", "dragover"]) {
  document.addEventListener(kind, (event) => {
    if (!drag) return;
    const target = targetOf(event);
    // A quick hand may drop before the server has answered.
    if (moveTo(target) || (target && drag.offered === undefined)) {
      event.preventDefault();
      event.dataTransfer.dropEffect = "move";
    }
    if (target === drag.over) return;
    drag.over = target;
    paint();
  });
}
document.addEventListener("drop", async (event) => {
  if (!drag) return;
  event.preventDefault();
  const [{ ids, answer }, target] = [drag, targetOf(event)];
  end();
  const move = moveTo(target, await answer);
  if (move) openVerb(move.verb, ids, move.flags);
});
document.addEventListener("dragend", end);
// A card that a live update removes in mid-drag never sends its dragend.
document.addEventListener("pointerdown", end);
document.addEventListener("pointermove", ({ buttons }) => buttons || end());
document.addEventListener("live:morphed", () => drag && paint());
