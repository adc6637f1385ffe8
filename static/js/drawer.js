// A link with data-drawer opens its card beside the page. The address is the card's, so it can be shared and reloaded.
(() => {
  const { body } = document;
  const drawer = document.getElementById("drawer");
  const content = document.getElementById("drawer-card");
  const loadedPath = location.pathname;
  const isCard = (path) => /^\/c\/[^/]+\/$/.test(path);
  const behind = () => document.querySelectorAll("#top, #page, .skip");
  let opener = null;
  let title = "";

  function say(text) {
    const note = { className: "notice danger", role: "alert", textContent: text };
    content.replaceChildren(Object.assign(document.createElement("p"), note));
  }

  async function open(under) {
    const url = location.href;
    if (!drawer.open) {
      title = document.title;
      body.dataset.under = under;
      drawer.show();
      behind().forEach((part) => (part.inert = true));
    }
    delete content.dataset.source;
    document.getElementById("drawer-page").href = url;
    content.replaceChildren(document.getElementById("drawer-loading").content.cloneNode(true));
    content.ariaBusy = "true";
    content.focus();
    const response = await fetch(url, { headers: { "X-Drawer": "1" } }).catch(() => null);
    const fresh = new DOMParser().parseFromString((await response?.text().catch(() => "")) ?? "", "text/html");
    if (!drawer.open || location.href !== url) return;
    content.ariaBusy = null;
    // From here on it is kept live, which also mends a failure.
    content.dataset.source = url;
    if (response?.redirected) return say("You are signed out. Reload the page to sign in.");
    if (!fresh.getElementById("card-title")) return say(fresh.getElementById("advice")?.textContent ?? "The server cannot be reached.");
    content.replaceChildren(...fresh.body.childNodes);
    document.title = `${document.getElementById("card-title").textContent} · Hermes Cockpit`;
    document.dispatchEvent(new Event("live:morphed"));
  }

  function shut() {
    drawer.close();
    content.replaceChildren();
    delete content.dataset.source;
    if (new URL(body.dataset.under).search !== location.search) history.replaceState(history.state, "", body.dataset.under);
    delete body.dataset.under;
    document.title = title;
    behind().forEach((part) => (part.inert = false));
    const card = opener?.closest("[data-card]")?.dataset.card;
    const page = document.getElementById("page");
    ((opener?.isConnected ? opener : page.querySelector(`[data-card="${card}"]`)) ?? page).focus({ preventScroll: true });
    document.dispatchEvent(new Event("live:refresh"));
  }

  function leave() {
    // Going back takes a moment, and a second Escape in it must not go back again.
    if (drawer.dataset.leaving) return;
    drawer.dataset.leaving = "true";
    history.go(-history.state.depth);
  }

  window.addEventListener("popstate", ({ state }) => {
    delete drawer.dataset.leaving;
    if (state?.under && !isCard(loadedPath)) open(state.under);
    // After a reload, the card is the whole page, and the one that it lay over must be loaded.
    else if (location.pathname !== loadedPath) location.reload();
    else if (drawer.open) shut();
  });

  document.addEventListener("click", (event) => {
    if (drawer.open && event.target.closest("[data-leave]")) return leave();
    const link = event.target.closest("a[data-drawer], #drawer-card a[href]:not([data-in-place])");
    if (!link || link.origin !== location.origin || !isCard(link.pathname) || isCard(loadedPath)) return;
    if (event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (!drawer.open) opener = document.activeElement.closest("[data-card]")?.contains(link) ? document.activeElement : link;
    const under = body.dataset.under ?? location.href.split("#")[0];
    history.pushState({ under, depth: drawer.open ? history.state.depth + 1 : 1 }, "", link.href);
    open(under);
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !drawer.open || event.defaultPrevented || document.querySelector("dialog:modal")) return;
    event.preventDefault();
    leave();
  });
})();
