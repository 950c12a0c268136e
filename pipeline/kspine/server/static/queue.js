// One stream's labelling queue: which question is up, and what has been done with the others.

import { teach } from "./api.js";
import { Classes } from "./classes.js";
import { spelt } from "./format.js";

// After an answer, the next question waits this long for a model that has learnt from it.
const PAUSE = 220; // ms

const key = (question) => spelt(question.id);

export class Queue {
  classes = new Classes();
  current = null; // it stays until it is dealt with, so a key never lands on an unseen point
  pausing = false;
  history = []; // of { question, label }; a skip has no label
  notice = {};
  #stream;
  #refresh;
  #changed;
  #questions = [];
  #sent = Promise.resolve(); // labels go one at a time, so that an undo never overtakes

  /** `refresh` fetches the status anew, and `changed` redraws. */
  constructor(stream, refresh, changed) {
    [this.#stream, this.#refresh, this.#changed] = [stream, refresh, changed];
  }

  get skipped() {
    return this.history.filter((step) => step.label === undefined).length;
  }

  update({ questions, classes, map }) {
    const at = ({ centre }) => [map.x[centre], map.y[centre]];
    this.#questions = questions.map((question) => ({ ...question, at: at(question) }));
    this.classes.update(classes);
    if (!this.current) return this.advance();
    this.current = this.#questions.find((one) => key(one) === key(this.current)) ?? this.current;
  }

  /** Put up the best open question. On Kafka the model may still be asking an answered one. */
  advance() {
    const done = new Set(this.history.map((step) => key(step.question)));
    this.current = this.#questions.find((question) => !done.has(key(question))) ?? null;
  }

  async answer(label) {
    if (!this.current || this.pausing) return;
    const step = { question: this.current, label };
    this.history.push(step);
    this.classes.add(label);
    this.pausing = true;
    this.#tell(`Labelled ${key(step.question)} as ${spelt(label)}.`);
    const sending = this.#send(step.question, label, "The label", () => {
      this.history = this.history.filter((other) => other !== step);
      this.classes.drop(label);
    });
    await Promise.race([sending, new Promise((resolve) => setTimeout(resolve, PAUSE))]);
    this.pausing = false;
    if (this.history.includes(step)) this.advance();
    this.#changed();
  }

  /** A number key. */
  press(digit) {
    const name = this.classes.nameFor(digit);
    if (name === undefined) this.#tell(`No class has the key ${digit}. Press N to name a new one.`);
    else this.answer(this.classes.labelFor(name));
  }

  skip() {
    if (!this.current || this.pausing) return;
    this.history.push({ question: this.current });
    const said = `Skipped ${key(this.current)}.`;
    this.advance();
    this.#tell(said);
  }

  unskip() {
    this.history = this.history.filter((step) => step.label !== undefined);
    this.advance();
    this.#tell("");
  }

  undo() {
    const step = this.history.pop();
    if (!step) return;
    this.current = step.question;
    if (step.label === undefined) return this.#tell(`Back to ${key(step.question)}.`);
    this.classes.drop(step.label);
    this.#tell(`Withdrew the label of ${key(step.question)}.`);
    this.#send(step.question, null, "The withdrawal", () => {
      this.history.push(step);
      this.advance();
    });
  }

  #send(question, label, what, failed) {
    const sending = this.#sent.then(() => teach(this.#stream, question, label));
    this.#sent = sending.catch(() => {});
    return sending.then(this.#refresh, (error) => {
      failed();
      const fate = error.status ? `was refused: ${error.message}` : "got no reply. Try again.";
      this.#tell(`${what} for ${key(question)} ${fate}`, true);
    });
  }

  #tell(text, failure = false) {
    this.notice = { text, failure };
    this.#changed();
  }
}
