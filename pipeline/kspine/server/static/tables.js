// The verdict, and the panels that are text: streams, confusion, the model's facts and rejects.

import { sum } from "./charts.js";
import { $, fill, h, prose } from "./dom.js";
import { byName, clock, counted, percent, rough, spelt, whole } from "./format.js";
import { named } from "./palette.js";

const SIGNS = { good: "✓", learning: "i", warning: "!", bad: "✕" };
const MOST_CONFUSED = 12; // classes in the matrix
const MOST_STREAMS = 200; // in the table; the menu has them all
const ODDITIES = {
  corrections: "Corrected labels",
  withdrawals: "Withdrawn labels",
  waiting_labels: "Labels awaiting their points",
  late_labels: "Labels that came too late",
  expired_labels: "Labels whose points never came",
  repeats: "Points sent again",
  reused_ids: "Reused ids",
};

const sign = (level) => h("span", { class: `sign ${level}`, "aria-hidden": true }, SIGNS[level]);
const link = ({ stream }, current) =>
  h("a", { href: `#${encodeURIComponent(stream)}`, "aria-current": stream === current }, stream);

/** The first finding is the verdict. `others` are the streams not on show, the worst first. */
export function showVerdict([{ level, title, reason }, ...further], others = []) {
  const troubled = others.filter(({ health }) => ["bad", "warning"].includes(health[0].level));
  $("verdict").className = `card verdict ${level}`;
  document.title = `${title} · kspine`;
  fill($("verdict-sign"), sign(level));
  fill($("verdict-title"), title);
  fill($("verdict-reason"), prose(reason));
  fill(
    $("verdict-more"),
    further.map((more) => h("li", {}, h("b", {}, `${more.title}. `), prose(more.reason))),
    troubled.length > 0 &&
      h(
        "li",
        {},
        h("b", {}, `${counted(troubled.length, "other stream")} in trouble: `),
        troubled.slice(0, 3).map((stream, at) => [at > 0 && ", ", link(stream), ` (${stream.health[0].title})`]),
      ),
  );
}

export function showStreams(streams, current) {
  const names = streams.map(({ stream }) => stream).sort();
  fill($("stream"), names.map((name) => h("option", { value: name }, name)));
  if ($("stream").value !== current) $("stream").value = current;
  const row = (stream) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", class: "clip" }, link(stream, current)),
      h("td", {}, sign(stream.health[0].level), stream.health[0].title),
      [whole(stream.throughput), whole(stream.points), whole(stream.labels)]
        .concat(percent(stream.accuracy))
        .map((text) => h("td", { class: "number" }, text)),
    );
  fill($("streams"), streams.slice(0, MOST_STREAMS).map(row));
  const part = `; ${MOST_STREAMS} of ${whole(streams.length)}, and the menu has all`;
  fill($("streams-note"), "Those in trouble first", streams.length > MOST_STREAMS && part);
}

export function showConfusion({ confusion, accuracy_labels: labels }, nameOf) {
  const weight = (number) => sum(confusion, ([a, b, n]) => (a === number || b === number) * n);
  const all = [...new Set(confusion.flatMap(([taught, said]) => [taught, said]))];
  const columns = all.sort((a, b) => weight(b) - weight(a)).slice(0, MOST_CONFUSED);
  columns.sort(byName(nameOf));
  const row = (taught) => {
    const entries = confusion.filter((entry) => entry[0] === taught);
    const cell = (said) => {
      const count = entries.find((entry) => entry[1] === said)?.[2] ?? 0;
      const title = `${nameOf(taught)} predicted as ${nameOf(said)}: ${count}`;
      const made = h("td", { title, class: taught === said ? "hit" : "miss" }, count || "");
      made.style.setProperty("--share", count && 0.15 + (0.4 * count) / sum(entries, (e) => e[2]));
      return made;
    };
    return h("tr", {}, h("th", { scope: "row" }, named(taught, nameOf(taught))), columns.map(cell));
  };
  const heading = (number) => {
    const text = number < 0 ? "–" : nameOf(number);
    return h("th", { scope: "col", title: nameOf(number) }, h("bdi", { class: "clip" }, text));
  };
  const table = $("confusion");
  table.classList.toggle("wordy", columns.some((n) => n >= 0 && nameOf(n).length > 3));
  fill(table, h("tr", {}, h("td"), columns.map(heading)), columns.filter((n) => n >= 0).map(row));
  table.hidden = !labels;
  $("confusion-empty").hidden = labels > 0;
  const part = all.length > MOST_CONFUSED ? `, ${MOST_CONFUSED} of ${all.length} classes` : "";
  fill($("confusion-note"), labels > 0 && `Label down, prediction across${part}`);
}

export function showFacts(status) {
  const { asked, asked_accuracy: right, counts } = status;
  const facts = [
    ["Centres in use", `${whole(status.centres)} of ${whole(status.k)}`],
    ["Radius R", rough(status.radius)],
    ["Predictor", status.predictor],
    ["Features", whole(status.width)],
    ["Classes", whole(status.class_count)],
    ["Labels", whole(status.labels)],
    ["Questions answered", whole(asked) + (asked ? ` (${percent(right)} predicted)` : "")],
    ...Object.entries(ODDITIES)
      .filter(([field]) => counts[field])
      .map(([field, name]) => [name, whole(counts[field])]),
  ];
  fill($("facts"), facts.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

export function showRejects(rejects) {
  const item = (alike) => {
    const { time, place, reason, stream, id } = alike[0];
    const facts = [
      stream !== null && `Stream ${stream}`,
      id !== null && `id ${spelt(id)}`,
      clock(time),
      place,
      alike.length > 1 && `${alike.length} times`,
    ];
    const line = h("p", { class: "muted" }, facts.filter(Boolean).join(" · "));
    return h("li", {}, h("p", {}, prose(reason)), line);
  };
  const groups = Map.groupBy(rejects.toReversed(), (one) => JSON.stringify([one.stream, one.reason]));
  fill($("rejects"), [...groups.values()].map(item));
  $("rejects-empty").hidden = rejects.length > 0;
}
