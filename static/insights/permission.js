// The switch for this browser's own notifications, which attention.js shows.
(() => {
  const row = document.getElementById("browser-permission");
  const button = row.querySelector("button");
  const isOn = () => window.Notification?.permission === "granted" && !localStorage.getItem("quiet");

  function show() {
    const permission = window.isSecureContext && window.Notification?.permission;
    const cannot = permission ? "Blocked in this browser's settings for the site" : "Not available: they need HTTPS or localhost";
    button.hidden = !permission || permission === "denied";
    button.textContent = isOn() ? "Turn off" : "Turn on";
    row.querySelector("b").textContent = button.hidden ? cannot : `Notifications are ${isOn() ? "on" : "off"}`;
  }

  button.addEventListener("click", async () => {
    if (isOn()) {
      localStorage.setItem("quiet", "1");
    } else {
      localStorage.removeItem("quiet");
      await Notification.requestPermission();
    }
    show();
  });
  show();
})();
