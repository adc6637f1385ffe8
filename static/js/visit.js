// Tells the server that the workbench has been looked at: on arrival, while in use, and on leaving. Never on a refetch.
(() => {
  const EVERY_MS = 60_000;
  const form = () => document.getElementById("visit");
  let toldAt = -Infinity;
  let usedAt = -Infinity;

  function tell(submitter) {
    toldAt = performance.now();
    const body = new URLSearchParams(new FormData(form(), submitter));
    // If it is lost, the news only stays a while longer.
    return fetch(form().action, { method: "POST", body, keepalive: true, redirect: "manual" }).catch(() => {});
  }

  function used() {
    if (document.hidden || !form()) return;
    usedAt = performance.now();
    if (usedAt - toldAt > EVERY_MS) tell();
  }

  const refresh = () => document.dispatchEvent(new Event("live:refresh"));

  for (const type of ["pointerdown", "keydown", "wheel"]) document.addEventListener(type, used, { passive: true });
  document.addEventListener("visibilitychange", () => {
    // A screen that locks hours after the last touch has not been read.
    if (document.hidden && form() && performance.now() - usedAt < EVERY_MS) tell();
    used();
  });
  document.addEventListener("submit", (event) => {
    if (event.target !== form()) return;
    event.preventDefault();
    tell(event.submitter).then(refresh);
  });
  // Ages grow with no event.
  setInterval(refresh, EVERY_MS);
  used();
})();
