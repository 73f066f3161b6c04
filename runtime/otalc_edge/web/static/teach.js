// The Teach view: record, choose what to label, train, and put a model to use.

import { ask, poll, upload } from "./api.js";
import { $, action, chooseFile, dated, el, minutes, plural, render, say, toast } from "./dom.js";
import { showJob } from "./jobs.js";
import { drawScene } from "./scene.js";
import { stream } from "./stream.js";

let state, stopPolling;
const uploads = {};

export const teach = {
  wantsPicture: () => true,
  enter: () => (stopPolling = poll(refresh)),
  leave: () => stopPolling(),
  status({ recording, health }) {
    say($("record"), recording ? "Stop" : "Record");
    $("record").disabled = !recording && health !== "ok";
    this.frame();
  },
  frame: () => drawScene($("teach-scene")),
};

async function refresh() {
  state = await ask("GET", "api/teaching");
  const { recordings, models, limits, model, previous } = state;
  say($("recorder-problem"), state.recorder_problem);
  say(
    $("record-hint"),
    "Record five or more whole cycles, by several people if you can, and tell them first. A recording stops by itself " +
      `at ${plural(Number((limits.longest_s / 60).toFixed(1)), "minute")} or ${limits.most_mb} MB, and is deleted after ${plural(limits.keep_days, "day")}.`,
  );
  render($("recordings"), recordings, () =>
    recordings.length ? recordings.map(recordingItem).reverse() : el("li.hint", {}, "Recordings will appear here."),
  );
  showTraining();
  const none = model ? `The station runs ${model}, from its config.` : "Trained and uploaded models will appear here.";
  render($("models"), [models, model], () => [
    models.map(modelItem).reverse(),
    !models.some((each) => each.in_use) && (model || !models.length) && el("li.hint", {}, none),
  ]);
  $("rolling").hidden = !previous;
  const before = models.find(({ name }) => `${name}.onnx` === previous?.model);
  const target = before ? modelTitle(before) : (previous?.model ?? "no model");
  say($("roll-back-hint"), `to ${target}. The view and the procedure go back too.`);
}

function showTraining() {
  const { recordings, jobs, can_train: canTrain } = state;
  const finished = recordings.filter((recording) => recording.finished);
  const steps = new Set(finished.flatMap((recording) => recording.steps));
  const length = minutes(finished.reduce((sum, recording) => sum + recording.duration_s, 0));
  let hint = `${plural(finished.length, "finished recording")}, ${length} in all, with ${plural(steps.size, "step")}.`;
  if (!finished.length) hint = "Label a recording and press Finish. Training uses the finished ones.";
  else if (canTrain) hint += " Training takes some minutes, or about one with Quick train. The station goes on watching.";
  else hint += " This board cannot train. Download them, run this on a computer with the export extra, and upload the model.";
  say($("train-hint"), hint);
  for (const button of [$("train"), $("train-quick")]) {
    button.hidden = !canTrain;
    button.disabled = !steps.size || Boolean(jobs.training && !jobs.training.error);
  }
  $("train-command").hidden = canTrain || !finished.length;
  $("download").hidden = !finished.length;
  showJob($("converting"), uploads.recordings ?? jobs.converting, !uploads.recordings && "converting");
  showJob($("training"), uploads.models ?? jobs.training, !uploads.models && "training");
}

function recordingItem({ name, title, note, made_s: madeS, expires_s: expiresS, duration_s: durationS, ...labels }) {
  const stage = labels.steps.length ? "Not finished" : labels.proposed ? "Labels proposed" : "Not labelled";
  const expiry = new Date(1000 * expiresS).toLocaleDateString([], { dateStyle: "medium" });
  return el(
    "li",
    {},
    el("div", {}, el("b", {}, title || dated(madeS)), el("p.hint", {}, `${minutes(durationS)} long, kept until ${expiry}. ${note}`)),
    labels.finished ? el("span.pill.good", {}, "Finished") : el("span.pill", {}, stage),
    el(labels.finished ? "a.button" : "a.button.primary", { href: `#label/${name}` }, labels.finished ? "Edit" : "Label"),
    removal(`api/recordings/${name}`, "Delete this recording and its labels?"),
  );
}

const modelTitle = ({ title, made_s: madeS }) => title || `the model of ${dated(madeS)}`;

function modelItem(model) {
  const { name, title, steps, scores, prediction_ms: costMs } = model;
  const footage = scores?.held_out ? "on footage that it had not seen" : "on footage that it learnt from, which flatters it";
  const facts = [
    `${plural(steps.length, "step")}, ${costMs.toFixed(1)} ms a prediction.`,
    scores && `Right ${scores.accuracy.toFixed(0)}% of the time (F1@50 ${scores.f1_50.toFixed(0)}), ${footage}.`,
  ];
  const tooSlow = costMs > 1000 * model.stride_s && el("p.warning", {}, "This model is too slow for this board.");
  const advice = scores?.advice.length > 0 && el("p.warning", {}, scores.advice.join(" "));
  const deploy = changing(async () => {
    const unknown = state.procedure_steps.find((step) => !steps.includes(step));
    if (unknown && !confirm(`This model does not know the step ${unknown}, so the procedure will be replaced. Go on?`)) return;
    await ask("POST", `api/models/${name}/deploy`);
    toast("The station now runs this model. Check its procedure under Set up.");
  });
  return el(
    "li",
    {},
    el("div", {}, el("b", {}, title || `Trained ${dated(model.made_s)}`), el("p.hint", {}, facts.filter(Boolean).join(" ")), advice, tooSlow),
    model.in_use ? el("span.pill.good", {}, "In use") : el("button.primary", { onclick: deploy }, "Use"),
    el("a.button.quiet", { href: `api/models/${name}`, download: "", ariaLabel: "Download", title: "Download" }, "↓"),
    !model.in_use && removal(`api/models/${name}`, "Delete this model?"),
  );
}

function removal(path, question) {
  const onclick = changing(() => confirm(question) && ask("DELETE", path));
  return el("button.quiet", { onclick, ariaLabel: "Delete", title: "Delete" }, "✕");
}

function changing(work) {
  return action(async () => {
    await work();
    await refresh();
  });
}

async function send(kind, accept) {
  const file = await chooseFile(accept);
  if (!file) return;
  const mostMb = state.limits.most_mb;
  if (file.size > 1e6 * mostMb) throw new Error(`${file.name} is over this station's limit of ${mostMb} MB.`);
  try {
    await upload(`api/${kind}`, file, (share) => {
      uploads[kind] = share < 1 ? { task: "Uploading", share } : { task: "Checking", share: 0 };
      showTraining();
    });
  } finally {
    delete uploads[kind];
  }
}

$("record").onclick = changing(() => ask(stream.status.recording ? "DELETE" : "POST", "api/recorder"));
$("upload-video").onclick = changing(() => send("recordings", "video/*,.mkv,.mts"));
$("upload-model").onclick = changing(() => send("models", ".onnx"));
$("train").onclick = changing(() => ask("POST", "api/training"));
$("train-quick").onclick = changing(() => ask("POST", "api/quick-training"));
$("roll-back").onclick = changing(async () => {
  await ask("POST", "api/roll-back");
  toast("Rolled back.");
});
