// The timeline's ruler and blocks. It knows nothing of nodes or the server.
import { EventBlock, element, isPlainEnter, textField } from "./timeline_block.js";
import { Clip, areAlike, inTimeOrder, rounded, writePrompt } from "./timeline_clip.js";

const LABEL_PIXELS = 64;
const LEAST_TICK_PIXELS = 4;

export class TimelineEditor {
  blocks = [];
  clip = new Clip(2, 1);
  #onWrite;
  #onFinish;

  #whole = textField("Style, light, camera", () => this.write());
  #scene = textField("How the clip opens", () => this.write());
  #sceneBlock = element("div", "scene", {}, [element("div", "title", { textContent: "Scene" }), this.#scene]);
  #labels = element("div", "labels", { ariaHidden: true });
  #guide = element("div", "guide", { ariaHidden: true });
  #ruler = element("div", "ruler", {}, [this.#labels, this.#guide]);
  #track = element("div", "track", {}, [this.#sceneBlock]);
  #addButton = element("button", "add", { textContent: "Add event" });
  #length = element("span", "length");
  #notice = element("div", "notice", { role: "status" });
  #controls = element("div", "controls", {}, [
    this.#ruler,
    this.#track,
    element("label", "whole", {}, [element("span", "title", { textContent: "Whole clip" }), this.#whole]),
    element("div", "footer", {}, [this.#addButton, this.#length]),
  ]);
  element = element("div", "editor", { role: "group", ariaLabel: "Timeline" }, [this.#controls, this.#notice]);

  // `onWrite` gets the prompt at every change, and `onFinish` is called when an edit is complete.
  constructor({ onWrite, onFinish }) {
    this.#onWrite = onWrite;
    this.#onFinish = onFinish;
    this.#scene.ariaLabel = "Scene";
    this.#addButton.addEventListener("click", () => this.#add((1 + (this.blocks.at(-1)?.share ?? 0)) / 2));
    this.#ruler.addEventListener("click", (click) => {
      if (click.target === this.#ruler) this.#add(this.shareUnder(click));
    });
    this.#ruler.addEventListener("pointermove", (move) => this.#drawGuide(this.shareUnder(move)));
    this.element.addEventListener("change", onFinish);
    for (const field of [this.#scene, this.#whole]) {
      field.addEventListener("keydown", (press) => {
        if (!isPlainEnter(press)) return;
        press.preventDefault();
        this.#addButton.focus({ preventScroll: true });
      });
    }
    new ResizeObserver(() => this.#drawRuler()).observe(this.#ruler);
  }

  get #timeline() {
    return { whole: this.#whole.value, scene: this.#scene.value, events: this.blocks };
  }

  get isBeingEdited() {
    return Boolean(this.element.querySelector("textarea:focus")) || this.blocks.some((block) => block.hasUnsavedMove);
  }

  // If it already shows this timeline, its blocks stay, and so do those with no text yet.
  show({ whole, scene, events }) {
    if (areAlike({ whole, scene, events }, this.#timeline, this.clip)) return;
    const focused = this.blocks.findIndex((block) => block.element.contains(document.activeElement));
    this.#whole.value = whole;
    this.#scene.value = scene;
    for (const block of this.blocks) this.#detach(block);
    for (const { share, text } of events) this.#attach(share, text);
    this.draw();
    if (focused >= 0) this.focusNear(focused);
  }

  setClip(clip) {
    if (clip.frames === this.clip.frames && clip.fps === this.clip.fps) return;
    this.clip = clip;
    this.#length.textContent = `${rounded(clip.seconds, 2)} s · ${clip.frames} frames at ${rounded(clip.fps, 2)} fps`;
    this.#drawRuler();
    this.draw();
  }

  setState({ isLocked, notice, isError }) {
    if (this.#controls.inert !== isLocked) this.#controls.inert = isLocked;
    if (this.#notice.textContent !== notice) this.#notice.textContent = notice;
    this.#notice.classList.toggle("is-error", isError);
  }

  focusNear(index) {
    (this.blocks[index] ?? this.blocks.at(-1) ?? this.#addButton).focus({ preventScroll: true });
  }

  shareUnder({ clientX }) {
    const { left, width } = this.#ruler.getBoundingClientRect();
    return (clientX - left) / width;
  }

  write() {
    this.draw();
    this.#onWrite(writePrompt(this.#timeline, this.clip));
  }

  save() {
    this.write();
    this.#onFinish();
  }

  remove(block) {
    const index = this.blocks.indexOf(block);
    this.#detach(block);
    this.save();
    this.focusNear(index);
  }

  draw() {
    this.blocks = inTimeOrder(this.blocks);
    const ends = [...this.blocks.map(({ share }) => this.clip.snap(share)), 1];
    this.#sceneBlock.style.setProperty("--end", `${100 * ends[0]}%`);
    this.blocks.forEach((block, index) => block.draw(this.clip, index, ends[index + 1]));
    this.#addButton.disabled = this.blocks.length >= this.clip.lastFrame;
    this.#matchTabOrderToTime();
  }

  #add(near) {
    const share = this.clip.freeShareNear(near, this.blocks);
    if (share === undefined) return;
    const block = this.#attach(share, "");
    this.draw();
    block.edit();
  }

  #attach(share, text) {
    const block = new EventBlock(this, share, text);
    this.blocks.push(block);
    this.#track.append(block.element);
    this.#ruler.append(block.pin);
    return block;
  }

  #detach(block) {
    this.blocks = this.blocks.filter((other) => other !== block);
    block.element.remove();
    block.pin.remove();
  }

  // Moving an element takes its focus and ends its drag, so the others move around the focused one.
  #matchTabOrderToTime() {
    const ordered = [this.#sceneBlock, ...this.blocks.map((block) => block.element)];
    if (ordered.every((child, index) => this.#track.children[index] === child)) return;
    const fixed = ordered.find((child) => child.contains(document.activeElement)) ?? this.#sceneBlock;
    fixed.before(...ordered.slice(0, ordered.indexOf(fixed)));
    fixed.after(...ordered.slice(ordered.indexOf(fixed) + 1));
  }

  #drawRuler() {
    const { clip } = this;
    const width = this.#ruler.offsetWidth;
    if (!width) return;
    const framesPerTick = Math.ceil((LEAST_TICK_PIXELS * clip.lastFrame) / width);
    this.#ruler.style.setProperty("--tick", `${(100 * framesPerTick) / clip.lastFrame}%`);
    const labels = clip.labelTimes(width / LABEL_PIXELS).map((seconds) => {
      const label = element("span", "label", { textContent: `${seconds} s` });
      const share = seconds / clip.seconds;
      label.style.setProperty("--start", `${100 * share}%`);
      label.classList.toggle("is-at-end", (1 - share) * width < LABEL_PIXELS / 2);
      return label;
    });
    this.#labels.replaceChildren(...labels);
  }

  #drawGuide(share) {
    this.#guide.textContent = `+ ${this.clip.timeAt(share)}`;
    this.#guide.style.setProperty("--start", `${100 * this.clip.snap(share)}%`);
    this.#guide.classList.toggle("is-at-end", share > 0.8);
  }
}
