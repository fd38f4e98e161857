// The bar, and what it tells the console of the rest of the page.
// Whatever the console sends is set as text, never as markup.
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

  // Using a control ends the demo's tour, and takes the last refusal away.
  const CONTROLS = "#root :is(input, button, .mantine-Slider-root)";
  for (const type of ["pointerdown", "input"]) {
    addEventListener(type, (event) => event.target.closest(CONTROLS) && press("touch"), true);
  }

  // A pinch, or a drag that the browser cuts short, is no stroke.
  for (const type of ["pointerdown", "pointerup"]) {
    addEventListener(type, (event) => event.isPrimary || press("abandon"), true);
  }
  for (const type of ["pointercancel", "blur"]) addEventListener(type, () => press("abandon"));

  // A field in a form applies when it is left, as it does on Enter.
  addEventListener("change", (event) => event.target.form?.requestSubmit());
  addEventListener("pointerdown", (event) => {
    const field = document.activeElement;
    if (field?.form && field !== event.target) field.blur();
  }, true);

  // For 50 ms after each message, viser keeps only the latest of all its controls' messages. Go
  // would then overwrite the last keystroke. So that pause is skipped after a key or a click.
  const delay = setTimeout;
  window.setTimeout = (action, ms, ...rest) =>
    ms === 50 && ["input", "click", "submit"].includes(window.event?.type)
      ? queueMicrotask(action)
      : delay(action, ms, ...rest);

  connect();
})();
