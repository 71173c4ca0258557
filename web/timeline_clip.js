// The arithmetic of frames, seconds and shares, and the prompt that a timeline stands for.
// A timeline is { whole, scene, events }, and an event is { share, text }.

const LABEL_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60];

export const rounded = (number, decimals) => Number(number.toFixed(decimals));

export class Clip {
  constructor(frames, fps) {
    this.frames = frames;
    this.fps = fps;
    this.lastFrame = frames - 1;
    this.seconds = this.lastFrame / fps;
  }

  // Frame 0 belongs to the scene.
  frameAt(share) {
    return Math.min(Math.max(Math.round(share * this.lastFrame), 1), this.lastFrame);
  }

  snap(share) {
    return this.frameAt(share) / this.lastFrame;
  }

  timeAt(share) {
    return `${rounded(this.frameAt(share) / this.fps, 2)} s`;
  }

  // The share of the next frame on which none of `others` starts, if there is one. A `heading` of -1 looks back first.
  freeShareNear(share, others, heading = 1) {
    const taken = new Set(others.map((event) => this.frameAt(event.share)));
    for (const direction of [heading, -heading]) {
      let frame = this.frameAt(share);
      while (taken.has(frame)) frame += direction;
      if (frame >= 1 && frame <= this.lastFrame) return frame / this.lastFrame;
    }
  }

  // Round times in seconds, from 0, and no more than about `most` of them.
  labelTimes(most) {
    const least = this.seconds / most;
    const step = LABEL_STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / 60) * 60;
    return Array.from({ length: Math.floor(rounded(this.seconds / step, 6)) + 1 }, (_, n) => rounded(n * step, 1));
  }
}

export const inTimeOrder = (events) => [...events].sort((one, other) => one.share - other.share);

// The prompt's texts and marks, in order.
function markedTexts({ whole, scene, events }, clip) {
  const decimals = Math.max(2, String(clip.lastFrame).length - 1);
  const marked = inTimeOrder(events)
    .filter(({ text }) => text.trim())
    .map(({ share, text }) => [`[${rounded(100 * clip.snap(share), decimals)}%]`, text.trim()]);
  return [whole.trim(), whole.trim() && "[0%]", scene.trim(), ...marked.flat()];
}

export const writePrompt = (timeline, clip) => markedTexts(timeline, clip).filter(Boolean).join(" ");

export const areAlike = (one, other, clip) =>
  JSON.stringify(markedTexts(one, clip)) === JSON.stringify(markedTexts(other, clip));
