// Searches as the founder types, and keeps the address in step so that Back returns to the same results.
(() => {
  const form = document.getElementById("search-form");
  const hits = document.getElementById("hits");
  const count = document.getElementById("hit-count");
  const links = () => [...hits.querySelectorAll("a")];
  const say = () => (count.textContent = hits.firstElementChild.dataset.says);
  let shown = new URLSearchParams(new FormData(form)).toString();
  let searching = null;

  // One request at a time, so that an old answer can never replace a newer one.
  async function catchUp() {
    for (let wanted; (wanted = new URLSearchParams(new FormData(form)).toString()) !== shown; shown = wanted) {
      const response = await fetch(`/search/?${wanted}`, { headers: { "X-Results": "1" } });
      if (response.redirected || !response.ok) return location.assign(`/search/?${wanted}`);
      hits.innerHTML = await response.text();
      history.replaceState(history.state, "", `/search/?${wanted}`);
      say();
    }
  }

  function search() {
    searching ??= catchUp()
      .catch(() => (count.textContent = "The server cannot be reached. Press Enter to try again."))
      .finally(() => (searching = null));
    return searching;
  }

  form.addEventListener("input", search);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await search();
    if (shown === new URLSearchParams(new FormData(form)).toString()) links()[0]?.click();
  });
  document.getElementById("page").addEventListener("keydown", (event) => {
    const stops = [form.elements.q, ...links()];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.isComposing || !stops.includes(event.target)) return;
    event.preventDefault();
    event.stopPropagation();
    stops[stops.indexOf(event.target) + step]?.focus();
  });
  say();
})();
