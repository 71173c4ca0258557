// One event's block on the timeline: its time, which is a slider, its text and its delete button.

const COLOURS = ["#d55e00", "#009e73", "#a0489b", "#b8860b"]; // as in TPD Trace's picture
const LEAST_DRAG_PIXELS = 3;

export function element(tag, part, properties = {}, children = []) {
  const made = Object.assign(document.createElement(tag), { className: `tpd-timeline-${part}` }, properties);
  made.append(...children);
  return made;
}

export function textField(placeholder, onInput) {
  const field = element("textarea", "text", { placeholder, rows: 1, spellcheck: false });
  field.dataset.captureWheel = "true";
  field.addEventListener("input", onInput);
  return field;
}

export const isPlainEnter = (press) =>
  press.key === "Enter" && !(press.shiftKey || press.ctrlKey || press.metaKey || press.isComposing);

export class EventBlock {
  #editor;
  hasUnsavedMove = false;

  constructor(editor, share, text) {
    this.#editor = editor;
    this.share = share;
    this.slider = element("div", "time", { role: "slider", tabIndex: 0, ariaValueMin: 1 });
    this.field = textField("What happens?", () => editor.write());
    this.field.value = text;
    this.deleteButton = element("button", "delete", { textContent: "×", tabIndex: -1, title: "Delete this event" });
    this.pin = element("div", "pin");
    this.element = element("div", "block", {}, [this.slider, this.deleteButton, this.field]);

    this.deleteButton.addEventListener("click", () => editor.remove(this));
    for (const grip of [this.element, this.pin]) grip.addEventListener("pointerdown", (press) => this.#drag(press));
    this.slider.addEventListener("keydown", (press) => this.#onSliderKey(press));
    // A held key is one edit, so it is saved on release.
    for (const type of ["keyup", "blur"]) this.slider.addEventListener(type, () => this.#saveMove());
    this.field.addEventListener("keydown", (press) => {
      if (!isPlainEnter(press) && (press.key !== "Escape" || press.isComposing)) return;
      press.preventDefault();
      this.focus();
    });
  }

  get text() {
    return this.field.value;
  }

  focus() {
    this.slider.focus({ preventScroll: true });
  }

  edit() {
    this.field.focus({ preventScroll: true });
  }

  // `end` is the share at which the next block starts.
  draw(clip, index, end) {
    const [name, time, frame] = [`Event ${index + 1}`, clip.timeAt(this.share), clip.frameAt(this.share)];
    for (const { style } of [this.element, this.pin]) {
      style.setProperty("--colour", COLOURS[index % COLOURS.length]);
      style.setProperty("--start", `${100 * clip.snap(this.share)}%`);
    }
    this.element.style.setProperty("--end", `${100 * end}%`);
    this.element.classList.toggle("is-empty", !this.text.trim());
    this.slider.replaceChildren(time, element("span", "frame", { textContent: `frame ${frame}` }));
    Object.assign(this.slider, {
      ariaLabel: `Start of ${name.toLowerCase()}`,
      ariaValueMax: clip.lastFrame,
      ariaValueNow: frame,
      ariaValueText: `${time}, frame ${frame}`,
    });
    this.field.ariaLabel = name;
    this.deleteButton.ariaLabel = `Delete ${name.toLowerCase()}`;
  }

  #moveNear(share, heading) {
    const others = this.#editor.blocks.filter((block) => block !== this);
    const free = this.#editor.clip.freeShareNear(share, others, heading);
    if (free === undefined || free === this.share) return;
    this.share = free;
    this.hasUnsavedMove = true;
    this.#editor.draw();
  }

  #saveMove() {
    if (!this.hasUnsavedMove) return;
    this.hasUnsavedMove = false;
    this.#editor.save();
  }

  #onSliderKey(press) {
    if (press.ctrlKey || press.metaKey || press.altKey) return;
    const { clip } = this.#editor;
    const second = Math.max(Math.round(clip.fps), 1);
    const stride = press.shiftKey ? second : 1;
    const moves = { ArrowLeft: -stride, ArrowDown: -stride, ArrowRight: stride, ArrowUp: stride };
    const frames = { ...moves, PageDown: -second, PageUp: second, Home: -clip.frames, End: clip.frames }[press.key];
    if (frames) {
      this.#moveNear(clip.snap(this.share) + frames / clip.lastFrame, Math.sign(frames));
    } else if (press.key === "Delete" || press.key === "Backspace") {
      if (!press.repeat) this.#editor.remove(this);
    } else if (press.key === "Enter") {
      this.edit();
    } else return;
    press.preventDefault();
  }

  // The whole block drags, except for a text that is being edited. A click on the text edits it.
  #drag(press) {
    const isOnText = press.target === this.field;
    if (press.button !== 0 || (isOnText && document.activeElement === this.field)) return;
    // A change of focus would resize a narrow block, and move its delete button from under the pointer.
    press.preventDefault();
    if (press.target === this.deleteButton) return;
    this.focus();
    const offset = this.#editor.shareUnder(press) - this.#editor.clip.snap(this.share);
    const listeners = new AbortController();
    const listen = (type, listener) => this.element.addEventListener(type, listener, { signal: listeners.signal });
    const { classList } = this.element;
    this.element.setPointerCapture(press.pointerId);
    listen("pointermove", (move) => {
      if (Math.abs(move.clientX - press.clientX) >= LEAST_DRAG_PIXELS) classList.add("is-dragged");
      if (classList.contains("is-dragged")) this.#moveNear(this.#editor.shareUnder(move) - offset);
    });
    listen("lostpointercapture", () => {
      listeners.abort();
      if (isOnText && !classList.contains("is-dragged")) this.edit();
      classList.remove("is-dragged");
      this.#saveMove();
    });
  }
}
