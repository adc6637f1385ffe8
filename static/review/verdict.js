// The buttons name the commit that is shown, so they are offered only while the card is still at that commit.
(() => {
  const review = document.getElementById("review");

  function offer() {
    const now = document.querySelector("#review-state > span").dataset;
    const stale = now.commit !== review.dataset.commit;
    const offered = stale ? [] : now.offered.split(" ");
    document.getElementById("stale").hidden = !stale;
    for (const action of review.querySelectorAll("[data-needs]")) action.hidden = !offered.includes(action.dataset.needs);
    const mayComment = offered.includes("request-changes");
    document.getElementById("diff")?.classList.toggle("can-comment", mayComment);
    document.getElementById("comment-hint")?.toggleAttribute("hidden", !mayComment);
  }

  document.addEventListener("live:morphed", offer);
  offer();
})();
