"use strict";
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"];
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

function sortBy(heading) {
  const column = heading.cellIndex, body = heading.closest("table").tBodies[0];
  const before = heading.getAttribute("aria-sort");
  const sign = (before ? before === "descending" : column === 0) ? 1 : -1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = row => row.cells[column].textContent;
  const number = row => parseFloat(text(row)) || 0;
  const order = column ? (a, b) => number(a) - number(b) : (a, b) => text(a).localeCompare(text(b), "en", {numeric: true});
  body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
}

function drawChart(parent, block, delta) {
  const svg = add(parent, "svg", "", {viewBox: "0 0 330 240", role: "img", "aria-label": `BoxAcc at δ = ${delta}`});
  const x = step => 35 + 2.85 * step, y = percent => 210 - 1.85 * percent;
  add(svg, "text", `BoxAcc in % against τ, δ = ${delta}`, {x: 35, y: 14, "font-weight": 600});
  for (let mark = 0; mark <= 100; mark += 20) {
    add(svg, "path", "", {d: `M${x(0)} ${y(mark)}H${x(100)}M${x(mark)} ${y(0)}V${y(100)}`, stroke: "#e3e6eb"});
    add(svg, "text", mark, {x: x(-2), y: y(mark) + 4, "text-anchor": "end"});
    add(svg, "text", mark / 100, {x: x(mark), y: y(-8), "text-anchor": "middle"});
  }
  for (const run of block.runs.filter(run => run.shown)) {
    const points = run.curves[delta - 1].map((hits, step) => `${x(step)},${y(100 * hits / block.images)}`).join(" ");
    const line = add(svg, "polyline", "", {points, fill: "none", stroke: run.colour, "stroke-width": 1.6, "stroke-dasharray": run.trivial ? "4 3" : "none"});
    add(line, "title", run.name);
  }
}

function explore(section, block) {
  const input = section.querySelector("input"), table = section.querySelector("table"), charts = section.querySelector(".charts");
  let deltas = block.deltas;
  block.runs.forEach((run, index) => {
    run.colour = run.trivial ? "#777" : COLOURS[index % COLOURS.length];
    run.shown = run.trivial ? run.name === "(center)" : index < 5;
  });

  function drawCharts() {
    charts.replaceChildren();
    for (const delta of deltas) drawChart(charts, block, delta);
  }

  function fillTable() {
    table.tHead.replaceChildren();
    table.tBodies[0].replaceChildren();
    const head = add(table.tHead, "tr");
    for (const name of ["run", "mean", ...deltas.map(delta => `δ = ${delta} (τ)`)]) add(add(head, "th"), "button", name);
    for (const run of block.runs) {
      const row = add(table.tBodies[0], "tr"), label = add(add(row, "td"), "label");
      const tick = add(label, "input", "", {type: "checkbox", style: `accent-color: ${run.colour}`});
      tick.checked = run.shown;
      tick.onchange = () => { run.shown = tick.checked; drawCharts(); };
      label.append(run.name);
      const scores = deltas.map(delta => run.scores[delta - 1]);
      add(row, "td", percent(scores.reduce((sum, [hits]) => sum + hits, 0), block.images * scores.length));
      for (const [hits, tau] of scores) add(row, "td", `${percent(hits, block.images)} (${tau})`);
    }
  }

  input.oninput = () => {
    const asked = [...new Set(input.value.split(/[\s,;]+/).filter(Boolean).map(Number))];
    const valid = asked.length && asked.every(delta => Number.isInteger(delta) && delta >= 1 && delta <= 100);
    section.querySelector(".problem").textContent = valid ? "" : "Give whole numbers from 1 to 100.";
    if (valid) { deltas = asked; fillTable(); drawCharts(); }
  };
  input.oninput();
}

document.addEventListener("click", event => {
  const heading = event.target.closest(".sortable th");
  if (heading) sortBy(heading);
});
const blocks = JSON.parse(document.getElementById("counts").textContent);
document.querySelectorAll(".explorer").forEach((section, index) => explore(section, blocks[index]));
