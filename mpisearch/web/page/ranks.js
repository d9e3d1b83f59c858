// The ranks at work: the bounds so far, the speed, and each worker's load.

import { byId, html } from "./dom.js";

const WINDOW_SECONDS = 2; // a job is counted when it ends, so a shorter window would flicker
const MOST_NAMED = 12;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

let recent = []; // reports of the search that is shown

function describeBounds(bounds) {
  if (!bounds) return "–";
  return bounds[0] === bounds[1] ? String(bounds[0]) : `${bounds[0]} to ${bounds[1]}`;
}

function describeState({ done, nodes, seconds }, activity) {
  if (!done) return `${activity}, ${seconds.toFixed(1)} s`;
  if (!nodes) return "no search was needed";
  return `took ${seconds < 1 ? `${Math.ceil(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`}`;
}

function workerItem({ rank, host }, load) {
  const name = `rank ${rank} on ${host}`;
  const share = `${Math.round(100 * Math.min(load, 1))}%`;
  const bar = html("div", { class: "load" });
  bar.style.setProperty("--load", share);
  return html(
    "li",
    { title: `${name}: ${share} busy` },
    html("span", { class: "rank" }, name),
    bar,
    html("span", { class: "share" }, share),
  );
}

/** From the end of one of its jobs to the end of another, if two have ended lately. */
function loadOf(index, reports) {
  const busy = (report) => report.workers[index]?.busy_seconds ?? 0;
  const ends = reports.filter((report, i) => i > 0 && busy(report) > busy(reports[i - 1]));
  const span = ends.length > 1 ? ends : reports;
  const [first, last] = [span.length > 1 ? span[0] : { seconds: 0, workers: [] }, span.at(-1)];
  return (busy(last) - busy(first)) / (last.seconds - first.seconds) || 0;
}

export function showState(text) {
  byId("search-state").textContent = text;
}

/** While a search runs, the figures are of its last seconds. At its end, they are of the whole. */
export function drawRanks(report, activity) {
  const isSame = (earlier) =>
    earlier.activity === activity &&
    earlier.seconds <= report.seconds &&
    earlier.nodes <= report.nodes;
  if (report.done || !recent.every(isSame)) recent = [];
  while (recent[1]?.seconds < report.seconds - WINDOW_SECONDS) recent.shift();
  const [before = { seconds: 0, nodes: 0 }] = recent;
  const reports = [...recent, { ...report, activity }];
  if (!report.done) recent = reports;

  const speed = (report.nodes - before.nodes) / (report.seconds - before.seconds);
  showState(describeState(report, activity));
  byId("bounds").textContent = describeBounds(report.bounds);
  byId("nodes").textContent = compact.format(report.nodes);
  byId("speed").textContent = Number.isFinite(speed) && speed ? compact.format(speed) : "–";
  if (report.workers.length) {
    const items = report.workers.map((worker, index) => workerItem(worker, loadOf(index, reports)));
    byId("workers").classList.toggle("many", items.length > MOST_NAMED);
    byId("workers").replaceChildren(...items);
  }
}
