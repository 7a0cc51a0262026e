// Back, Next and the tabs of a saved page. Python has drawn every view; this only shows and hides.
for (const root of document.querySelectorAll(".tcl-stepper")) {
  const all = (selector) => root.querySelectorAll(selector);
  const slider = root.querySelector("[name=go]");
  const pane = root.querySelector(".tcl-pane");
  const problems = root.dataset.problems.split(" ").map(Number);
  let view = root.querySelector("[name=view][aria-pressed=true]").value;
  if (!slider) continue;

  function show(wanted) {
    slider.value = wanted; // which also keeps it within the run
    const [turn, last] = [Number(slider.value), Number(slider.max)];
    const covers = ({ dataset }) => dataset.first <= turn && turn <= dataset.last;
    slider.previousElementSibling.textContent = `Turn ${turn.toLocaleString("en")} of ${last.toLocaleString("en")}`;
    for (const part of all("[data-part]")) {
      part.hidden = !covers(part) || ![view, ""].includes(part.dataset.part);
    }
    for (const row of all(".tcl-turn")) {
      row.classList.toggle("tcl-now", covers(row));
      row.classList.toggle("tcl-ahead", row.dataset.first > turn);
    }
    for (const tab of all("[name=view]")) tab.setAttribute("aria-pressed", tab.value === view);
    for (const button of all("[name=move]")) {
      button.setAttribute("aria-disabled", turn === (button.value < 0 ? 1 : last));
    }
    const now = pane.querySelector(`[data-part="${view}"] .tcl-now`);
    const offset = now && now.getBoundingClientRect().top - pane.getBoundingClientRect().top;
    pane.scrollTop = now ? pane.scrollTop + offset - pane.clientHeight / 4 : 0;
  }

  root.addEventListener("click", ({ target }) => {
    const turn = Number(slider.value);
    if (target.name === "view") view = target.value;
    if (target.name === "view") show(turn);
    if (target.name === "move") show(turn + Number(target.value));
    if (target.name === "problem") show(problems.find((number) => number > turn) ?? problems[0]);
  });
  slider.addEventListener("input", () => show(slider.value));
  root.classList.add("tcl-ready");
  show(slider.value);
}
