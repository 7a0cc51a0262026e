// Python writes all the HTML. This shows it, sends each press back with the fields as they stand,
// and keeps the notebook's saved output a still of what is on the screen.
const WIDGET = "application/vnd.jupyter.widget-view+json";
const TYPED = "input[data-key], textarea[data-key], select[data-key]";

// Make an element's children match, keeping those that are the same kind of thing.
function update(parent, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((next, place) => {
    const node = parent.childNodes[place];
    if (!node) return parent.append(next);
    if (node.isEqualNode(next)) return;
    const isSame = node.dataset && node.nodeName === next.nodeName && node.dataset.key === next.dataset.key;
    if (!isSame) return node.replaceWith(next);
    for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    update(node, next);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// Scroll the pane to the current turn, or to its error.
function reveal(pane) {
  const now = pane.querySelector(".tcl-now");
  pane.scrollTop = 0;
  if (!now) return;
  const [box, turn] = [pane, now].map((element) => element.getBoundingClientRect());
  const error = now.querySelector(".tcl-error")?.getBoundingClientRect();
  const above = Math.max(28, Math.min(box.height * 0.4, box.height - turn.height - 16));
  pane.scrollTop = Math.max(turn.top - box.top - above, error ? error.bottom - box.bottom + 8 : 0);
}

function makeInspector(screen) {
  const root = document.createElement("div");
  root.className = "tcl tex2jax_ignore mathjax_ignore";
  root.tabIndex = -1;
  const drafts = new Map();
  let lastPress = null; // until the kernel has dealt with it
  let slideTo = null;
  let paneHtml = null;

  function send(name, value) {
    const fields = {};
    for (const field of root.querySelectorAll("input, select, textarea")) fields[field.name] = field.value;
    lastPress = Math.random().toString(36);
    root.classList.add("tcl-busy");
    screen.send({ id: lastPress, name, value, fields }, {});
  }

  function paint() {
    const wanted = document.createElement("div");
    wanted.innerHTML = screen.get("html");
    const hadFocus = root.contains(document.activeElement);
    // An unchanged pane keeps its scroll position and its open folds.
    const pane = wanted.lastElementChild;
    const isNewPane = pane.innerHTML !== paneHtml;
    paneHtml = pane.innerHTML;
    const content = [...pane.childNodes];
    pane.remove();
    const shown = root.querySelector(".tcl-pane");
    if (shown) [...wanted.children].forEach((section, place) => update(root.children[place], section));
    else root.append(...wanted.children, pane);
    if (shown && isNewPane) shown.replaceChildren(...content);
    for (const field of root.querySelectorAll(TYPED)) {
      const draft = drafts.get(field.dataset.key);
      if (draft !== undefined && field.value !== draft) field.value = draft;
    }
    if (screen.get("handled") === lastPress) lastPress = null;
    if (!lastPress && slideTo !== null) {
      send("go", slideTo);
      slideTo = null;
    }
    if (!lastPress) settle();
    if (isNewPane) reveal(shown ?? pane);
    if (hadFocus && (document.activeElement === root || !root.contains(document.activeElement))) {
      (root.querySelector("[data-first=true]") ?? root).focus({ preventScroll: true });
    }
    if (hadFocus) root.querySelector(".tcl-notice:has(.tcl-error)")?.scrollIntoView({ block: "nearest" });
  }

  // The kernel has caught up, so its word on the slider and the menus is the latest.
  function settle() {
    root.classList.remove("tcl-busy");
    const slider = root.querySelector("[name=go]");
    if (slider) slider.value = slider.defaultValue;
    for (const menu of root.querySelectorAll("[data-acts]")) menu.value = menu.querySelector("[selected]").value;
  }

  root.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("button");
    // The second click of a double click may land on the button that replaced the first.
    const isRepeat = detail > 1 && button?.dataset.key;
    if (button && !isRepeat && button.getAttribute("aria-disabled") !== "true") send(button.name, button.value);
  });
  root.addEventListener("input", ({ target }) => {
    if (target.matches(TYPED)) drafts.set(target.dataset.key, target.value);
    else if (target.name === "go" && lastPress) slideTo = target.value; // skip the turns passed meanwhile
    else send(target.name, target.value);
  });
  root.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, shiftKey, repeat, isComposing } = event;
    if (key === "s" && (ctrlKey || metaKey)) return; // saving the notebook works everywhere
    event.stopPropagation();
    if (key !== "Enter" || isComposing || target.matches("textarea")) return;
    // Shift+Enter is a habit in a notebook. Neither that nor a held key may send or run anything.
    if (ctrlKey || metaKey || shiftKey || (repeat && target.dataset.key)) event.preventDefault();
    else if (target.dataset.enter) send(target.dataset.enter, "");
  });
  screen.on("change", paint);
  paint();
  // It has no size until it is in the page.
  const sized = new ResizeObserver(() => {
    if (!root.offsetHeight) return;
    reveal(root.lastElementChild);
    sized.disconnect();
  });
  sized.observe(root);
  return root;
}

// The notebook's outputs that are this widget, as [the cell's outputs, an index].
function outputsOf(model, screen) {
  const found = [];
  for (const { outputs } of model.widget_manager.context?.model.cells ?? []) {
    for (let index = 0; index < (outputs?.length ?? 0); index++) {
      if (outputs.get(index).data[WIDGET]?.model_id === screen.get("owner")) found.push([outputs, index]);
    }
  }
  return found;
}

// A saved widget reopens as "model not found". So in JupyterLab the output becomes the still,
// and the live Inspector stands in front of it for as long as its kernel does.
async function standInFront(model, screen, root, el) {
  // The view is drawn a moment before it is put in its output.
  for (let tries = 0; tries < 100 && !el.closest(".jp-OutputArea"); tries++) {
    await new Promise((resume) => setTimeout(resume, tries));
  }
  const area = el.closest(".jp-Cell-outputArea");
  const [outputs, index] = outputsOf(model, screen)[0] ?? [];
  if (!outputs || area?.children[index] !== el.closest(".jp-OutputArea-child")) return;
  const output = outputs.get(index).toJSON();
  const host = document.createElement("div");
  host.className = "tcl-host";
  let written = outputs.get(index);

  function writeStill() {
    if (outputs.get(index) !== written) return screen.off("change:still", writeStill); // the cell was cleared
    const { html, metadata } = screen.get("still");
    outputs.set(index, { ...output, metadata, data: { "text/plain": output.data["text/plain"], "text/html": html } });
    written = outputs.get(index);
    if (host.parentNode !== area.children[index]) area.children[index].append(host);
  }
  host.append(root);
  writeStill();
  screen.on("change:still", writeStill);
  return host;
}

export default {
  async render({ model, el }) {
    const screen = await model.widget_manager.get_model(model.get("_screen_id"));
    const showStill = () => (el.innerHTML = screen.get("still").html);
    if (!screen.comm_live) return void showStill();
    const root = makeInspector(screen);
    el.append(root);
    const host = standInFront(model, screen, root, el);
    async function retire() {
      (await host)?.remove();
      showStill();
    }
    screen.once("comm_live_update destroy", retire); // a restart, or Inspector.close()
    model.widget_manager.kernel?.disposed.connect(retire);
  },
};
