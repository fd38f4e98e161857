// The bar. Whatever the console sends is set as text, never as markup.
(() => {
  const SILENCE = 1000; // ms
  const element = (id) => document.getElementById(id);
  let socket, watchdog;

  function show(texts) {
    element("bar").dataset.phase = texts.phase;
    for (const id of ["robot", "phase", "detail", "error", "lost", "refusal", "warning"]) {
      const text = texts[id] ?? "";
      if (element(id).textContent !== text) element(id).textContent = element(id).title = text;
    }
  }

  function lose() {
    show({
      phase: "disconnected",
      lost: "Connection to the console lost. The robot may still be moving: use its own stop.",
    });
  }

  function connect() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}${location.pathname}bar`);
    socket.onmessage = (event) => {
      show(JSON.parse(event.data));
      clearTimeout(watchdog);
      watchdog = setTimeout(lose, SILENCE);
    };
    socket.onclose = () => {
      lose();
      setTimeout(connect, 500);
    };
  }

  function press(word) {
    if (socket.readyState === WebSocket.OPEN) socket.send(word);
  }

  for (const word of ["stop", "resume", "cancel"]) element(word).onclick = () => press(word);
  element("stop").onpointerdown = () => press("stop"); // without waiting for the release
  addEventListener("keydown", (event) => event.key === "Escape" && press("stop"), true);
  connect();
})();
