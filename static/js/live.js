// Keeps the page current. The socket only says "look again"; the page is then fetched, and morphed in place.
(() => {
  const { body } = document;
  const notice = document.getElementById("connection");
  // A page that is not live itself still keeps its banners current.
  const whole = document.querySelector('[data-live="page"]') !== null;
  const regions = () => document.querySelectorAll(whole ? '[data-live$="page"]' : '[data-live="frame"]');
  // While a drawer is open, the address is the card's.
  const address = () => (whole ? (body.dataset.under ?? location.href.split("#")[0]) : body.dataset.frame);
  const SHORTEST_REST_MS = 150;
  const LONGEST_REST_MS = 2000;
  let wanted = false;
  let fetching = false;
  let connected = false;
  let signedOut = false;
  let failures = 0;
  let socket = null;
  let urgent = false;
  let wake = () => {};
  let cookies = document.cookie;

  function show(state, text = "") {
    body.dataset.connection = state;
    notice.hidden = !text;
    notice.textContent = text;
    if (state === "signed-out") {
      const href = `/login/?next=${encodeURIComponent(location.pathname + location.search)}`;
      notice.append(" ", Object.assign(document.createElement("a"), { href, textContent: "Sign in" }));
    }
  }

  const callbacks = {
    beforeNodeMorphed: (node, next) => !node.hasAttribute?.("data-keep") && !node.isEqualNode(next),
    beforeAttributeUpdated: (name, node) => !(name === "open" && node.tagName === "DETAILS"),
  };

  function morph(region, next) {
    const focused = document.activeElement;
    const items = [...region.querySelectorAll("[data-card]")];
    const place = items.findIndex((item) => item.contains(focused));
    const ignoreActiveValue = focused.matches("input, textarea, select");
    Idiomorph.morph(region, [...next.childNodes], { morphStyle: "innerHTML", ignoreActiveValue, callbacks });
    if (place < 0 || document.activeElement !== body) return;
    // The focus follows its card, or else goes to the one that took its place.
    const heirs = [...items.slice(place), ...items.slice(0, place).reverse()];
    const heir = heirs.map((item) => region.querySelector(`[data-card="${item.dataset.card}"]`)).find(Boolean);
    (focused.isConnected ? focused : heir)?.focus({ preventScroll: true });
  }

  async function read(url, headers = {}) {
    const response = await fetch(url, { headers: { "X-Refresh": "1", ...headers } });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    signedOut = new URL(response.url).pathname === "/login/";
    if (signedOut) show("signed-out", "You are signed out, so this page is no longer updated.");
    else if (!response.ok) show("failing", fresh.getElementById("advice")?.textContent ?? "This page cannot be updated.");
    else return fresh;
  }

  // A sign-in in any tab changes the form token's cookie, and perhaps the founder. A refresh tells of neither.
  async function followSignIn() {
    const present = document.cookie;
    const frame = new DOMParser().parseFromString(await (await fetch(body.dataset.frame)).text(), "text/html");
    if (!frame.getElementById("account-menu")) return;
    for (const kept of document.querySelectorAll("#account-menu [data-keep]")) kept.replaceWith(frame.getElementById(kept.id));
    document.getElementById("palette").dataset.token = frame.getElementById("palette").dataset.token;
    cookies = present;
  }

  async function fetchAndMorph() {
    const drawer = document.querySelector("[data-source]");
    const [url, source] = [address(), drawer?.dataset.source];
    const [page, card] = await Promise.all([read(url), source && read(source, { "X-Drawer": "1" })]);
    if (page && cookies !== document.cookie) await followSignIn();
    // An answer about somewhere that the founder has left meanwhile is dropped.
    if (url !== address()) wanted = true;
    else if (page) {
      for (const region of regions()) {
        const next = page.getElementById(region.id);
        if (next) morph(region, next);
      }
      if (whole && !body.dataset.under) document.title = page.title;
    }
    if (card && source === drawer.dataset.source) morph(drawer, card.body);
    if (page || card) document.dispatchEvent(new Event("live:morphed"));
    if (page && (card || !source) && connected) show("live");
  }

  // One fetch at a time. The rest between them grows while changes keep coming, and is never shorter than the fetch.
  async function refresh() {
    wanted = true;
    if (fetching) return;
    fetching = true;
    for (let rest = SHORTEST_REST_MS; wanted && !document.hidden; rest = Math.min(2 * rest, LONGEST_REST_MS)) {
      wanted = urgent = false;
      const began = performance.now();
      await fetchAndMorph().catch((error) => {
        if (!(error instanceof TypeError)) console.error(error);
        wanted ||= connected;
      });
      if (urgent) continue;
      await new Promise((resume) => setTimeout((wake = resume), Math.max(rest, performance.now() - began)));
    }
    fetching = false;
  }

  // What the founder has just done does not wait for the rest to end.
  function refreshNow() {
    urgent = true;
    wake();
    return refresh();
  }

  function connect() {
    if (socket) return;
    socket = new WebSocket(location.origin.replace("http", "ws") + body.dataset.socket);
    socket.onmessage = () => {
      if (signedOut) return socket.close();
      document.dispatchEvent(new Event("live:changed"));
      refresh();
    };
    socket.onopen = () => {
      connected = true;
      failures = 0;
      document.dispatchEvent(new Event("live:changed"));
      refresh();
    };
    socket.onclose = () => {
      connected = false;
      socket = null;
      if (signedOut) return;
      show("lost", "Connection lost. Reconnecting…");
      // A refused socket does not say why, and the page does.
      setTimeout(() => refresh().then(() => signedOut || connect()), Math.min(5000, 300 * 2 ** failures++));
    };
  }

  // The founder may have signed in again in another tab.
  const comeBack = () => (wanted || signedOut || cookies !== document.cookie) && refreshNow();
  document.addEventListener("visibilitychange", comeBack);
  window.addEventListener("focus", comeBack);
  window.addEventListener("online", refreshNow);
  document.addEventListener("live:morphed", connect);
  document.addEventListener("live:refresh", refreshNow);
  // A list that has grown by scrolling keeps its length.
  document.addEventListener("live:size", ({ detail }) => {
    const url = new URL(address());
    url.searchParams.set(detail.name, detail.size);
    if (body.dataset.under) body.dataset.under = url;
    else history.replaceState(history.state, "", url);
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link) return;
    event.preventDefault();
    const drawer = link.closest("[data-source]");
    if (body.dataset.under && !drawer) body.dataset.under = new URL(link.getAttribute("href"), body.dataset.under);
    else history.replaceState(history.state, "", link.href);
    if (drawer) drawer.dataset.source = location.href;
    refreshNow();
  });
  connect();
})();
