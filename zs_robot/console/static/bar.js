// The bar, and what it tells the console of the rest of the page.
// Whatever the console sends is set as text, never as markup.
(() => {
  const SILENCE = 1000; // ms
  const element = (id) => document.getElementById(id);
  let socket, watchdog, stamp, stick;

  function show(texts) {
    element("bar").dataset.phase = texts.phase;
    for (const { id } of document.querySelectorAll("#bar span, #notes p")) {
      const text = texts[id] ?? "";
      if (element(id).textContent !== text) element(id).textContent = element(id).title = text;
    }
  }

  function lose() {
    releaseStick();
    show({
      phase: "disconnected",
      lost: "Connection to the console lost. The robot may still be moving: use its own stop.",
    });
  }

  function connect() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}${location.pathname}bar`);
    socket.onmessage = (event) => {
      const texts = JSON.parse(event.data);
      stamp = texts.stamp;
      show(texts);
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
    if (["stop", "resume", "cancel"].includes(word)) releaseStick();
  }

  for (const word of ["stop", "resume", "cancel"]) element(word).onclick = () => press(word);
  element("stop").onpointerdown = () => press("stop"); // without waiting for the release
  addEventListener("keydown", (event) => event.key === "Escape" && press("stop"), true);

  // Using a control ends the demo's tour, and takes the last refusal away.
  const CONTROLS = "#root :is(input, textarea, button, .mantine-Slider-root, #stick)";
  for (const type of ["pointerdown", "input"]) {
    addEventListener(type, (event) => event.target.closest(CONTROLS) && press("touch"), true);
  }

  // The joystick reports while it is held. The console sends one velocity for each report, and
  // repeats none, so a page that hangs or loses its connection drives nothing.
  function reportStick(phase) {
    press(JSON.stringify({ phase, right: stick.right, up: stick.up, stamp }));
  }

  function moveStick(event) {
    const box = stick.pad.getBoundingClientRect();
    const right = (2 * (event.clientX - box.left)) / box.width - 1;
    const up = 1 - (2 * (event.clientY - box.top)) / box.height;
    const rim = Math.max(0.75, Math.hypot(right, up));
    Object.assign(stick, { right: right / rim, up: up / rim });
    stick.pad.style.cssText = `--right: ${stick.right}; --up: ${stick.up}`;
  }

  function dropStick() {
    if (!stick) return;
    clearInterval(stick.timer);
    stick.pad.removeAttribute("style");
    stick = undefined;
  }

  function releaseStick() {
    if (stick) reportStick("end");
    dropStick();
  }

  addEventListener("pointerdown", (event) => {
    if (stick || event.target.id !== "stick" || event.button || !event.isPrimary) return;
    stick = { pad: event.target, timer: setInterval(reportStick, 100, "update") };
    stick.pad.setPointerCapture(event.pointerId);
    moveStick(event);
    reportStick("start");
  });
  addEventListener("pointermove", (event) => {
    if (stick && event.isPrimary) event.buttons & 1 ? moveStick(event) : releaseStick();
  });
  for (const type of ["pointerup", "lostpointercapture", "contextmenu", "visibilitychange"]) {
    addEventListener(type, releaseStick, true);
  }

  // Enter in a field presses the next button, if that one sends. A form submits by itself.
  addEventListener("keydown", (event) => {
    const field = event.target;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || field.form) return;
    if (!field.matches("textarea, .mantine-TextInput-input")) return;
    event.preventDefault();
    const next = [...document.querySelectorAll("#root .mantine-Button-root")].find(
      (button) => field.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING,
    );
    if (["Send", "Go"].includes(next?.innerText)) next.click();
  });

  // viser does not link a text field to its label, for a tap on the label or a screen reader.
  // And a new legend starts folded where it would hide much of the scene.
  let legend;
  new MutationObserver(() => {
    if (legend !== element("legend") && (legend = element("legend"))) {
      legend.open = Math.min(innerWidth, innerHeight) > 600;
    }
    for (const label of document.querySelectorAll("#root label[for]")) {
      const row = label.control ? null : label.closest(".mantine-Flex-root");
      const field = row?.querySelector("textarea, .mantine-TextInput-input");
      if (field) label.htmlFor = field.id;
    }
  }).observe(document.body, { childList: true, subtree: true });

  // An upright tablet gets viser's layout for phones, which has the panel below the scene.
  const match = matchMedia;
  window.matchMedia = (query) =>
    match(query === "(max-width: 36em)" ? `${query}, (orientation: portrait)` : query);

  // A pinch, or a drag that the browser cuts short, is no stroke. It releases the joystick.
  const abandon = () => (stick ? releaseStick() : press("abandon"));
  for (const type of ["pointerdown", "pointerup"]) {
    addEventListener(type, (event) => event.isPrimary || abandon(), true);
  }
  for (const type of ["pointercancel", "blur"]) addEventListener(type, abandon);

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
