"use strict";
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#a0694f", "#e377c2", "#17becf", "#b5b61f"];
const DASHES = {solid: "none", dashed: "6 3", dotted: "1.5 2.5"};
const SVG = "http://www.w3.org/2000/svg";

function add(parent, tag, text = "", attributes = {}) {
  const drawn = tag === "svg" || parent.namespaceURI === SVG;
  const child = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  child.textContent = text;
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return parent.appendChild(child);
}

// An exact half goes to the even digit, as in the commands' tables.
function percent(hits, total) {
  const value = 100 * hits / total, isHalf = (8 * value) % 2 === 1;
  return (isHalf ? Math.round(50 * value) / 50 : value).toFixed(2);
}

// Cells without a number go last, whichever the direction.
function sort(table, column, sign) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = row => row.cells[column].textContent;
  const number = row => parseFloat(text(row).replace(/,(?=\d{3})/g, "").replace("−", "-"));
  const isText = column === 0 || [...body.rows].every(row => isNaN(number(row)));
  const order = isText
    ? (a, b) => sign * text(a).localeCompare(text(b), "en", {numeric: true})
    : (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
  body.append(...[...body.rows].sort(order));
}

// Both axes run from 0 to 100. A series has a run, points, and perhaps a dot.
function drawChart(section, title, series, xMark, describe) {
  const svg = add(section.querySelector(".charts"), "svg", "", {viewBox: "0 0 330 240", role: "img", "aria-label": title});
  const x = value => 35 + 2.85 * value, y = value => 210 - 1.85 * value;
  add(svg, "text", title, {x: 35, y: 14, "font-weight": 600});
  for (let mark = 0; mark <= 100; mark += 20) {
    add(svg, "path", "", {d: `M${x(0)} ${y(mark)}H${x(100)}M${x(mark)} ${y(0)}V${y(100)}`, stroke: "var(--rule)"});
    add(svg, "text", mark, {x: x(-2), y: y(mark) + 4, "text-anchor": "end"});
    add(svg, "text", xMark(mark), {x: x(mark), y: y(-8), "text-anchor": "middle"});
  }
  for (const {run, points, dot} of series) {
    const path = points.map(([across, up]) => `${x(across)},${y(up)}`).join(" ");
    add(svg, "polyline", "", {points: path, fill: "none", stroke: run.colour, "stroke-width": 1.6, "stroke-dasharray": DASHES[run.dash]});
    if (dot) add(svg, "circle", "", {cx: x(dot[0]), cy: y(dot[1]), r: 3, fill: run.colour});
  }
  const cursor = add(svg, "circle", "", {r: 0, fill: "none", stroke: "var(--text)"});
  svg.onpointermove = svg.onpointerdown = event => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = ({point}) => Math.hypot(x(point[0]) - at.x, y(point[1]) - at.y);
    const all = series.flatMap(({run, points}) => points.map((point, step) => ({run, point, step})));
    if (!all.length) return;
    const nearest = all.reduce((a, b) => distance(b) < distance(a) ? b : a);
    for (const [name, value] of Object.entries({cx: x(nearest.point[0]), cy: y(nearest.point[1]), r: 4})) cursor.setAttribute(name, value);
    section.querySelector(".readout").textContent = `${nearest.run.name}: ${describe(nearest)}`;
  };
}

function explore(section, block) {
  const input = section.querySelector(".deltas"), table = section.querySelector("table");
  const styles = Object.keys(DASHES), firstTrivial = block.runs.findIndex(run => run.trivial);
  let deltas = block.deltas, sorted = null;
  block.runs.forEach((run, index) => {
    const hue = `hsl(${137.5 * index % 360} 65% 50%)`;
    run.colour = run.trivial ? "#888" : index < COLOURS.length * styles.length ? COLOURS[index % COLOURS.length] : hue;
    run.dash = styles[(run.trivial ? index - firstTrivial + 1 : Math.floor(index / COLOURS.length)) % styles.length];
    run.shown = run.trivial ? run.name === "(center)" : index < 5;
  });

  function drawCharts() {
    const shown = input && !deltas.length ? [] : block.runs.filter(run => run.shown);
    for (const part of [".charts", ".legend"]) section.querySelector(part).replaceChildren();
    section.querySelector(".readout").textContent = shown.length ? "Point at a curve to read it." : "";
    if (!input) {
      const describe = ({point, step}) => `precision ${point[1]} % and recall ${point[0]} % at τ = ${step / 100}`;
      drawChart(section, "Precision against recall, in %", shown.map(run => ({run, points: run.points})), mark => mark, describe);
    }
    for (const delta of deltas) {
      const series = shown.map(run => {
        const [hits, tau] = run.scores[delta - 1], share = hits => 100 * hits / block.images;
        return {run, points: run.curves[delta - 1].map((hits, step) => [step, share(hits)]), dot: [100 * tau, share(hits)]};
      });
      const describe = ({run, step}) => `${percent(run.curves[delta - 1][step], block.images)} % at τ = ${step / 100}, δ = ${delta}`;
      drawChart(section, `BoxAcc in % against τ, δ = ${delta}`, series, mark => mark / 100, describe);
    }
    for (const run of shown) {
      const entry = add(section.querySelector(".legend"), "span");
      add(entry, "i", "", {style: `border-top: 3px ${run.dash} ${run.colour}`});
      entry.append(run.name);
    }
  }

  function fillTable() {
    const before = table.querySelector("[aria-sort]");
    if (before) sorted = {name: before.textContent, sign: before.getAttribute("aria-sort") === "ascending" ? 1 : -1};
    table.tHead.replaceChildren();
    table.tBodies[0].replaceChildren();
    const names = deltas.length ? ["run", "mean", ...deltas.map(delta => `δ = ${delta} (τ)`)] : ["run"];
    const head = add(table.tHead, "tr");
    for (const name of names) add(add(head, "th"), "button", name);
    for (const run of block.runs) {
      const row = add(table.tBodies[0], "tr"), label = add(add(row, "td"), "label");
      const tick = add(label, "input", "", {type: "checkbox", style: `accent-color: ${run.colour}`});
      tick.checked = run.shown;
      tick.onchange = () => { run.shown = tick.checked; drawCharts(); };
      label.append(run.name);
      const scores = deltas.map(delta => run.scores[delta - 1]);
      if (scores.length) add(row, "td", percent(scores.reduce((sum, [hits]) => sum + hits, 0), block.images * scores.length));
      for (const [hits, tau] of scores) add(row, "td", `${percent(hits, block.images)} (${tau})`);
    }
    if (sorted && deltas.length) sort(table, names.includes(sorted.name) ? names.indexOf(sorted.name) : 1, sorted.sign);
  }

  function update() {
    if (input) {
      const words = input.value.split(/[\s,;]+/).filter(Boolean), problem = section.querySelector(".problem");
      const isValid = words.length && words.every(word => /^\d+$/.test(word) && word >= 1 && word <= 100);
      deltas = isValid ? [...new Set(words.map(Number))] : [];
      const isOther = [...deltas].sort().join() !== [...block.deltas].sort().join();
      const apart = `The tables of scores and the pictures stay at δ = ${block.deltas.join(", ")}. For intervals, run the report with --delta ${deltas}.`;
      problem.className = isValid ? "problem note" : "problem loss";
      problem.textContent = !isValid ? "Give whole numbers from 1 to 100." : isOther ? apart : "";
    }
    fillTable();
    drawCharts();
  }

  if (input) input.oninput = update;
  addEventListener("pageshow", update);  // going back may bring another entry
  update();
}

document.addEventListener("click", event => {
  const heading = event.target.closest(".sortable th");
  if (!heading) return;
  const before = heading.getAttribute("aria-sort"), column = heading.cellIndex;
  sort(heading.closest("table"), column, (before ? before === "descending" : column === 0) ? 1 : -1);
});
const blocks = JSON.parse(document.getElementById("counts").textContent);
document.querySelectorAll(".explorer").forEach((section, index) => explore(section, blocks[index]));
