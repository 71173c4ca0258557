// Plays a row's clips in step, as shares of their lengths. Only the rows in view hold a decoder.
const DRIFT_SECONDS = 0.15;

function connect(row) {
  const videos = [...row.querySelectorAll("video")];
  const [button, slider] = row.querySelector(".controls").children;
  const loaded = () => videos.filter((video) => video.duration);
  let isPaused = false;
  let isInView = false;
  let visit = 0;

  function goTo(share) {
    const [leader] = loaded();
    for (const video of loaded()) {
      video.currentTime = share * video.duration;
      video.playbackRate = Math.min(Math.max(video.duration / leader.duration, 0.1), 10);
      if (isPaused) video.pause();
      else video.play().catch(() => {});
    }
  }

  function setPaused(paused) {
    isPaused = paused;
    button.textContent = paused ? "Play" : "Pause";
    goTo(!paused && slider.valueAsNumber === 1 ? 0 : slider.valueAsNumber);
  }

  function follow(ownVisit) {
    if (ownVisit !== visit) return;
    const [leader, ...others] = loaded();
    if (leader && !isPaused && !loaded().some((video) => video.seeking)) {
      const share = (slider.value = leader.currentTime / leader.duration);
      const hasDrifted = others.some((video) => Math.abs(video.currentTime - share * video.duration) > DRIFT_SECONDS);
      if (leader.ended || hasDrifted) goTo(leader.ended ? 0 : share);
    }
    requestAnimationFrame(() => follow(ownVisit));
  }

  function load(video) {
    return new Promise((ready) => {
      video.oncanplay = video.onerror = ready;
      video.onloadedmetadata = () => (video.style.aspectRatio = video.videoWidth / video.videoHeight);
      if (isInView) video.src = video.parentNode.href;
      else video.removeAttribute("src");
      video.load();
    });
  }

  button.parentNode.hidden = !videos.length;
  button.onclick = () => setPaused(!isPaused);
  slider.oninput = () => setPaused(true);
  new IntersectionObserver(async (changes) => {
    const ownVisit = ++visit;
    isInView = changes.at(-1).isIntersecting;
    await Promise.all(videos.map(load));
    goTo(slider.valueAsNumber);
    follow(ownVisit);
  }).observe(row);
}

document.querySelectorAll(".row").forEach(connect);
