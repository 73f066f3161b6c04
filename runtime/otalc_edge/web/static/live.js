// The Live view.

import { $, bar, el, plural, render, say } from "./dom.js";
import { BACKGROUND, colourOf, drawBand, surface } from "./paint.js";
import { drawScene } from "./scene.js";
import { stream } from "./stream.js";

const FAULTS = {
  skipped: "skipped",
  missed: "skipped",
  out_of_order: "out of order",
  too_short: "too short",
  too_long: "too long",
  too_few_repetitions: "too few repetitions",
};
const VERDICT_TONES = { passed: "good", failed: "bad", abandoned: "warn", unobserved: "warn" };
const LABELS_PX = 88;

let pictureShown = false;

export const live = {
  wantsPicture: () => pictureShown,
  enter(_, session) {
    $("show-picture").hidden = !session.picture;
  },
  status(status) {
    showStep(status);
    showProcedure(status);
    showBudget(status.budget);
    showNews(status.news);
    this.frame();
  },
  frame() {
    drawScene($("live-scene"));
    if (stream.status) drawTimeline(stream.status, Math.max(stream.frame?.time_s ?? 0, stream.status.time_s));
  },
};

$("show-picture").onclick = ({ target }) => {
  pictureShown = !pictureShown;
  target.textContent = pictureShown ? "Hide picture" : "Show picture";
  stream.open(pictureShown);
};

function showStep({ step, confidence, uncertain, count, scene, health, procedure }) {
  const working = health === "ok" && step !== null && step !== BACKGROUND;
  const otherwise = health !== "ok" ? "—" : procedure?.on_break ? "Break" : "No step";
  say($("step"), working ? step : otherwise);
  say($("confidence"), working && confidence !== null && `${Math.round(100 * confidence)}% confidence`);
  $("step").classList.toggle("faint", !working || uncertain);
  $("step-note").textContent = uncertain ? "Uncertain: this step has not been seen lately." : stream.frame?.movement;
  $("now").style.setProperty("--step", colourOf(working ? step : null, scene?.classes ?? []));
  $("repetitions").hidden = !scene?.bones;
  say($("count"), count.toLocaleString());
}

function showProcedure({ procedure, scene, cycles, time_s: timeS }) {
  $("no-model").hidden = Boolean(procedure) || !scene || scene.taught;
  $("no-procedure").hidden = Boolean(procedure) || !scene?.taught;
  const { cycle, running, checklist = [], last, serial, variant, start_s: startS, takt_s: taktS } = procedure ?? {};
  say($("cycle"), [cycle ? `Cycle ${cycle}` : "Procedure", variant, serial].filter(Boolean).join(" · "));
  say($("verdict"), last && `Cycle ${last.cycle} ${last.verdict}`);
  $("verdict").className = `pill ${VERDICT_TONES[last?.verdict] ?? ""}`;
  $("checklist").classList.toggle("long", checklist.length > 7);
  render($("checklist"), checklist, () => checklist.map((item) => checklistItem(item, scene.classes)));
  keepInSight($("checklist"));
  const totals = Object.entries(cycles).filter(([, count]) => count);
  say($("totals"), procedure && totals.length && `In all: ${totals.map(([verdict, count]) => `${count.toLocaleString()} ${verdict}`).join(", ")}`);

  const elapsedS = running ? timeS - startS : last?.duration_s;
  render($("takt"), [elapsedS, taktS], () => elapsedS !== undefined && [
    taktS && bar(elapsedS / taktS, elapsedS > taktS),
    el("p.hint", {}, `Cycle time ${elapsedS.toFixed(0)} s${taktS ? `, against a takt of ${taktS} s` : ""}`),
  ]);
}

function checklistItem({ step, progress, required, deviations, duration_s: durationS, repetitions }, steps) {
  const faults = [...new Set([progress, ...deviations].map((kind) => FAULTS[kind]).filter(Boolean))];
  const notes = [
    ...faults,
    repetitions && `${repetitions}×`,
    durationS && `${durationS.toFixed(1)} s`,
    !required && progress === "waiting" && "optional",
  ];
  const swatch = el("span.swatch");
  swatch.style.background = colourOf(step, steps);
  return el(
    `li.${progress}.${faults.length ? "faulty" : ""}`,
    {},
    el("span.tick", {}, faults.length ? "!" : progress === "done" && "✓"),
    el("b", {}, step),
    el("span.hint", {}, notes.filter(Boolean).join(" · ")),
    swatch,
  );
}

function keepInSight(list) {
  const active = list.querySelector(".active");
  if (active) list.scrollTop = active.offsetTop - list.clientHeight / 2;
}

function showBudget(budget) {
  if (!budget) return;
  const { stages, frames } = budget;
  render($("budget"), stages, () =>
    Object.entries(stages).map(([stage, { p99_ms: spent, allowance_ms: allowed, met }]) => {
      const figures = el("p.hint", {}, `${spent.toFixed(1)} of ${Number(allowed.toFixed(1))} ms`);
      return el("div", {}, stage === "age" ? "frame age" : stage, bar(spent / allowed, !met), figures);
    }),
  );
  const counts = `${plural(frames.processed, "frame")} processed, ${frames.dropped.toLocaleString()} dropped.`;
  say($("frames"), `99th percentile against the allowance. ${counts}`);
}

function showNews(news) {
  const item = ({ clock_s: clockS, type, text }) =>
    el(`li.${type}`, {}, el("time.hint", {}, new Date(1000 * clockS).toLocaleTimeString()), el("span", {}, text));
  render($("news"), news, () => (news.length ? news.map(item) : el("li.hint", {}, "Cycles and deviations will appear here.")));
}

function drawTimeline({ raw, confirmed, scene, timeline_s: spanS }, nowS) {
  const { pen, width } = surface($("timeline"));
  const x = (timeS) => width - ((nowS - timeS) / spanS) * (width - LABELS_PX);
  for (const [name, marks, top, height] of [["Confirmed", confirmed, 0, 42], ["Raw", raw, 48, 20]]) {
    pen.fillStyle = "#f1f4f6";
    pen.fillRect(LABELS_PX, top, width, height);
    drawBand(pen, marks, nowS, x, { top, height, steps: scene?.classes ?? [], left: LABELS_PX });
    pen.fillStyle = "#56636f";
    pen.fillText(name, 0, top + height / 2);
  }
  Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "right" });
  for (let agoS = 0; agoS < spanS; agoS += 15) pen.fillText(agoS ? `${agoS} s ago` : "now", x(nowS - agoS), 82);
}
