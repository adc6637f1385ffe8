// Follows a live run. The page keeps only its newest items, and stands still while the reader has scrolled up.
(() => {
  const transcript = document.getElementById("transcript");
  const resume = document.getElementById("resume");
  const earlier = document.getElementById("earlier");
  const MAX_ITEMS = 500;
  const PAUSE_MS = 700;
  const SLACK_PX = 120;
  if (!("atTheEnd" in transcript.dataset)) return;

  const page = document.documentElement;
  const toTheEnd = () => scrollTo(0, page.scrollHeight);
  const isAtTheEnd = () => page.scrollHeight - scrollY - innerHeight < SLACK_PX;
  let last = transcript.lastElementChild.dataset;

  function add(items) {
    const following = isAtTheEnd();
    const skipped = "skipped" in items.dataset;
    if (skipped) transcript.replaceChildren();
    transcript.append(items);
    document.getElementById("no-output")?.remove();
    let dropped = skipped;
    while (transcript.children.length > 1 && transcript.querySelectorAll(".item").length > MAX_ITEMS) {
      transcript.firstElementChild.remove();
      dropped = true;
    }
    if (dropped) {
      earlier.hidden = false;
      earlier.querySelector("[rel=prev]").search = new URLSearchParams({ log: last.log, before: transcript.firstElementChild.dataset.start });
    }
    if (following) toTheEnd();
  }

  async function poll() {
    const query = new URLSearchParams({ log: new URLSearchParams(location.search).get("log") ?? "", after: last.end });
    const response = await fetch(`follow/?${query}`);
    const items = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(".items");
    if (!items) return;
    // The run has gone on from its setup to its agent.
    if (items.dataset.log !== last.log) return location.reload();
    if (items.children.length) add(items);
    last = items.dataset;
    if (!("growing" in last)) document.getElementById("no-output")?.replaceChildren("Nothing was printed.");
  }

  async function follow() {
    while ("growing" in last) {
      await new Promise((wake) => setTimeout(wake, PAUSE_MS));
      resume.hidden = isAtTheEnd();
      // A lost connection is the frame's to report.
      if (resume.hidden && !document.hidden) await poll().catch(() => {});
    }
  }

  resume.addEventListener("click", toTheEnd);
  if ("growing" in last || !earlier.hidden) toTheEnd();
  follow();
})();
