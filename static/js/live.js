// Keeps the page current. The socket only says "look again"; the page is then fetched, and morphed in place.
(() => {
  const { body } = document;
  const notice = document.getElementById("connection");
  // A page that is not live itself still keeps its banners current.
  const whole = document.querySelector('[data-live="page"]') !== null;
  const regions = () => document.querySelectorAll(whole ? '[data-live$="page"]' : '[data-live="frame"]');
  let wanted = false;
  let fetching = false;
  let connected = false;
  let signedOut = false;
  let failures = 0;

  function show(state, text = "") {
    body.dataset.connection = state;
    notice.hidden = !text;
    notice.textContent = text;
    if (state === "signed-out") {
      notice.append(" ", Object.assign(document.createElement("a"), { href: "/login/", textContent: "Sign in" }));
    }
  }

  const callbacks = {
    beforeNodeMorphed: (node) => !node.hasAttribute?.("data-keep"),
    beforeAttributeUpdated: (name, node) => !(name === "open" && node.tagName === "DETAILS"),
  };

  async function fetchAndMorph() {
    const response = await fetch(whole ? location.href : body.dataset.frame, { headers: { "X-Refresh": "1" } });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (new URL(response.url).pathname === "/login/") {
      signedOut = true;
      return show("signed-out", "You are signed out, so this page is no longer updated.");
    }
    if (!response.ok) return show("failing", fresh.getElementById("advice")?.textContent ?? "This page cannot be updated.");
    const ignoreActiveValue = document.activeElement.matches("input, textarea, select");
    for (const region of regions()) {
      const next = fresh.getElementById(region.id);
      if (next) Idiomorph.morph(region, [...next.childNodes], { morphStyle: "innerHTML", ignoreActiveValue, callbacks });
    }
    if (whole) document.title = fresh.title;
    document.dispatchEvent(new Event("live:morphed"));
    if (connected) show("live");
  }

  // One fetch at a time, with a rest as long as the fetch, so that a busy server is not made busier.
  async function refresh() {
    wanted = true;
    if (fetching) return;
    fetching = true;
    while (wanted && !document.hidden) {
      wanted = false;
      const began = performance.now();
      await fetchAndMorph().catch((error) => {
        if (!(error instanceof TypeError)) console.error(error);
        wanted ||= connected;
      });
      await new Promise((resume) => setTimeout(resume, Math.min(2000, Math.max(150, performance.now() - began))));
    }
    fetching = false;
  }

  function connect() {
    const socket = new WebSocket(location.origin.replace("http", "ws") + body.dataset.socket);
    socket.onmessage = () => (signedOut ? socket.close() : refresh());
    socket.onopen = () => {
      connected = true;
      failures = 0;
      refresh();
    };
    socket.onclose = () => {
      connected = false;
      if (signedOut) return;
      show("lost", "Connection lost. Reconnecting…");
      // A refused socket does not say why, and the page does.
      setTimeout(() => refresh().then(() => signedOut || connect()), Math.min(5000, 300 * 2 ** failures++));
    };
  }

  document.addEventListener("visibilitychange", () => wanted && refresh());
  document.addEventListener("live:refresh", refresh);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link) return;
    event.preventDefault();
    history.replaceState(null, "", link.href);
    refresh();
  });
  connect();
})();
