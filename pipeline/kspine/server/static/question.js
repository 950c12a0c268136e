// The labelling panel: the current question, the classes to answer with, and the keys.

import { $, fill, h, prose } from "./dom.js";
import { counted, figure, percent, spelt, whole } from "./format.js";
import { named } from "./palette.js";

const field = $("other");
let queue = null;

const classOf = (label) => named(queue.classes.numberOf(label), spelt(label));
const picture = ({ image, id }) =>
  image?.startsWith("data:image/")
    ? h("img", { src: image, alt: `Point ${spelt(id)}` })
    : h("span", { class: "blank muted clip" }, spelt(id));

function guess({ id, label, confidence }) {
  return h(
    "div",
    { class: "guess" },
    h("p", { class: "muted clip" }, "Guess for point ", h("bdi", { id: "point" }, spelt(id))),
    h(
      "p",
      { id: "guess" },
      label === null ? "None yet" : classOf(label),
      label !== null && h("span", { class: "muted" }, `${percent(confidence)} sure`),
    ),
  );
}

function withPicture(question) {
  const example = (one) => h("figure", {}, picture(one), h("figcaption", {}, classOf(one.label)));
  const examples = question.examples.length > 0 && [
    h("p", { class: "muted" }, "It rests on these labels"),
    h("div", { class: "examples" }, question.examples.map(example)),
  ];
  const beside = h("div", {}, guess(question), examples);
  return h("div", { class: "pictured" }, picture(question), beside);
}

function withFeatures(question) {
  const { names, values, examples } = question;
  const heading = ({ id, label }) =>
    h("th", { scope: "col" }, classOf(label), h("p", { class: "muted clip" }, spelt(id)));
  const row = (name, at) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", class: "clip", title: name }, name),
      h("td", { class: "own" }, figure(values[at])),
      examples.map((one) => h("td", {}, figure(one.values[at]))),
    );
  const own = h("th", { scope: "col", class: "own" }, "This point");
  const head = h("tr", {}, h("td"), own, examples.map(heading));
  return [guess(question), h("table", { class: "features" }, head, names.map(row))];
}

function nothingToAsk() {
  const { skipped } = queue;
  const again = h("button", { click: () => queue.unskip() }, `Ask ${whole(skipped)} skipped again`);
  return h("div", { class: "empty" }, "No questions now. New points bring more.", skipped > 0 && again);
}

function showClasses() {
  const typed = field.value.trim().toLowerCase();
  const button = ({ name, number, key, labels }) =>
    h(
      "button",
      { value: name, disabled: !queue.current, "aria-keyshortcuts": key },
      key && h("kbd", {}, key),
      named(number, name),
      h("span", { class: "muted count", title: counted(labels, "label") }, whole(labels)),
    );
  const matching = queue.classes.list.filter(({ name }) => name.toLowerCase().includes(typed));
  fill($("classes"), matching.map(button));
  $("classes").classList.toggle("wordy", queue.classes.list.some(({ name }) => name.length > 2));
}

export function showQueue(shown, status) {
  queue = shown;
  const { current, notice } = queue;
  fill($("question"), current ? (current.image ? withPicture : withFeatures)(current) : nothingToAsk());
  $("question").ariaBusy = queue.pausing;
  fill($("label-count"), counted(status.labels, "label"));
  fill($("notice"), prose(notice.text));
  $("notice").classList.toggle("bad", Boolean(notice.failure));
  $("agree").disabled = (current?.label ?? null) === null;
  $("skip").disabled = field.disabled = $("add").disabled = !current;
  $("undo").disabled = !queue.history.length;
  field.placeholder = queue.classes.list.length ? "Find or add a class" : "Name a class, or press its digit";
  showClasses();
}

function type(text) {
  field.value = text;
  showClasses();
}

function answerWith(name) {
  if (queue.pausing) return;
  queue.answer(queue.classes.labelFor(name));
  type("");
}

$("agree").addEventListener("click", () => queue.answer(queue.current.label));
$("skip").addEventListener("click", () => queue.skip());
$("undo").addEventListener("click", () => queue.undo());
$("classes").addEventListener("click", ({ target }) => {
  if (target.closest("button")) answerWith(target.closest("button").value);
});
field.addEventListener("input", showClasses);
field.form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (field.value.trim()) answerWith(field.value.trim());
  if (!field.value) field.blur();
});

const BUTTONS = { y: "agree", s: "skip", u: "undo" };

document.addEventListener("keydown", (event) => {
  if (event.target === field && event.key === "Escape") {
    field.blur();
    type("");
  }
  const busy = event.target.matches("input, select") || event.repeat;
  if (!queue || $("board").hidden || busy || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (/^\d$/.test(key)) {
    queue.press(key);
    type("");
  } else if (Object.hasOwn(BUTTONS, key)) $(BUTTONS[key]).click();
  else if (key === "n") {
    field.focus();
    type("");
  } else return;
  event.preventDefault();
});
