// Keep the page in step with the server.

import { getRejects, getStatus, getStreams, takesPoints } from "./api.js";
import { $, fill } from "./dom.js";
import { clock, spelt } from "./format.js";
import { showMap, showTarget } from "./map.js";
import { showMix } from "./mix.js";
import { showQueue } from "./question.js";
import { Queue } from "./queue.js";
import * as tables from "./tables.js";
import { onTheme, themeButton } from "./theme.js";
import { showTiles } from "./tiles.js";

const BEAT = 1000; // ms between looks at a stream
const HURRIED_BEAT = 100;
const HURRY = 2000;
const LIST_BEAT = 1000;
const LIST_REST = 25; // times as long as a listing took, since there may be thousands of streams
const WAITING = { level: "learning", title: "Waiting for points", reason: "There is no stream yet." };

const queues = new Map();
let streams = [];
let status = null;
let trouble = null; // why the latest call failed
let heard = null; // when one last succeeded
let [asked, answered, listDue, hurryUntil] = [0, 0, 0, 0];

function chosen() {
  const wanted = new URLSearchParams(`name=${location.hash.slice(1)}`).get("name");
  const names = [wanted, status?.stream, streams[0]?.stream];
  return names.find((name) => streams.some(({ stream }) => stream === name));
}

function disconnected() {
  if (trouble.status === 401) {
    return { level: "bad", title: "Signed out", reason: "Reload this page, and enter the token." };
  }
  const since = status ? ` What is shown is from ${clock(heard)}.` : "";
  const why = trouble.status ? `The server says: ${trouble.message}` : "The server does not answer";
  const title = trouble.status ? "Unavailable" : "Disconnected";
  return { level: "bad", title, reason: `${why}.${since} Trying again.` };
}

function drawQueue() {
  if (!status) return;
  const queue = queues.get(status.stream);
  showQueue(queue, status);
  showTarget(queue.current?.at);
}

function draw() {
  const others = streams.filter(({ stream }) => stream !== chosen());
  tables.showVerdict(trouble ? [disconnected()] : (status?.health ?? [WAITING]), others);
  document.body.classList.toggle("offline", Boolean(trouble));
  fill($("link"), trouble ? "Offline" : "Live");
  $("welcome").hidden = Boolean(status || trouble);
  $("stream-menu").hidden = $("streams-card").hidden = !streams.length;
  tables.showStreams(streams, chosen());
  $("board").hidden = !status;
  if (!status) return;
  const names = new Map(status.classes.map(({ number, label }) => [number, spelt(label)]));
  const nameOf = (number) => names.get(number) ?? (number < 0 ? "No answer" : "A rare class");
  drawQueue();
  showMap(status, nameOf);
  showTiles(status);
  showMix(status, nameOf);
  tables.showConfusion(status, nameOf);
  tables.showFacts(status);
}

async function list() {
  const start = performance.now();
  const [found, rejects] = await Promise.all([getStreams(), getRejects()]);
  listDue = start + Math.min(Math.max(LIST_BEAT, LIST_REST * (performance.now() - start)), 10_000);
  if (!found.length && !$("first-point").textContent) await welcome();
  streams = found;
  tables.showRejects(rejects);
}

async function refresh({ listing = false } = {}) {
  const turn = ++asked;
  try {
    if (listing) await list();
    const name = chosen();
    const fresh = name === undefined ? null : await getStatus(name);
    if (turn < answered) return; // a later look has overtaken this one
    [answered, status, trouble, heard] = [turn, fresh, null, Date.now() / 1000];
  } catch (error) {
    if (turn < answered) return;
    [trouble, listDue] = [error, 0];
    if (status?.stream !== chosen()) status = null;
  }
  if (status && !trouble) {
    const { stream } = status;
    if (!queues.has(stream)) queues.set(stream, new Queue(stream, taught, drawQueue));
    queues.get(stream).update(status);
  }
  draw();
}

/** On Kafka a label takes effect later, so look often until the count of answers has moved. */
async function taught() {
  const before = status?.asked;
  await refresh();
  hurryUntil = status?.asked === before ? performance.now() + HURRY : 0;
}

async function watch() {
  for (let last = -Infinity; ; await new Promise((resolve) => setTimeout(resolve, HURRIED_BEAT))) {
    const now = performance.now();
    if (document.hidden || (now < last + BEAT && now > hurryUntil)) continue;
    last = now;
    await refresh({ listing: now >= listDue }).catch(reportError);
  }
}

async function welcome() {
  const point = '{"id": 1, "features": [0.1, 4.2]}';
  const address = new URL("v1/points", location.href);
  const post = `curl ${address} -H 'Content-Type: application/json' -d '[${point}]'`;
  const send = "kspine send FILE --bootstrap HOST:PORT --name NAME";
  fill($("first-point"), (await takesPoints()) ? post : send);
}

$("stream").addEventListener("change", ({ target }) => {
  location.hash = encodeURIComponent(target.value);
});
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  refresh();
});
themeButton($("theme"));
onTheme(draw);
watch();
