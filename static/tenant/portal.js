// Keeps the portal current. The socket only says "look again".
(() => {
  const { body } = document;
  const notice = document.getElementById("connection");
  let latest = Promise.resolve();
  let failures = 0;

  function show(state) {
    body.dataset.connection = state;
    notice.hidden = state === "live";
    notice.textContent = notice.hidden ? "" : "Connection lost. Reconnecting…";
  }

  async function redraw() {
    const response = await fetch(location.href, { redirect: "manual" });
    if (response.status >= 500) throw new Error(response.statusText);
    // Access has ended, so the work must not stay on the screen. This never settles, so no new socket is tried.
    if (!response.ok) return new Promise(() => location.reload());
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    Idiomorph.morph(document.getElementById("page"), [...fresh.getElementById("page").childNodes], { morphStyle: "innerHTML" });
    document.title = fresh.title;
  }

  // In turn, so that an older answer never replaces a newer one.
  const refresh = () => (latest = latest.catch(() => {}).then(redraw));

  function connect() {
    const socket = new WebSocket(location.origin.replace("http", "ws") + body.dataset.socket);
    const caughtUp = () => {
      failures = 0;
      if (socket.readyState === WebSocket.OPEN) show("live");
    };
    socket.onopen = socket.onmessage = () => refresh().then(caughtUp, () => socket.close());
    socket.onclose = () => {
      show("lost");
      // A refused socket does not say why, and the page does.
      setTimeout(() => refresh().then(connect, connect), Math.min(10000, 200 * 2 ** failures++));
    };
  }
  connect();
})();
