"""CLIP and BLIP against a loop over frames and metrics: `python benchmarks/metrics.py [--clips N]`.

The models have the default ones' shapes and random weights, so every caption runs to the limit of tokens.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from measuring import seconds, test_helper
from PIL import Image

from tpd_core import Plan
from tpd_core.evaluation import Evaluator, Frames, Metrics
from tpd_core.evaluation.blip import MAX_CAPTION_TOKENS
from tpd_core.study.suite import load_suite


def save_models(folder: Path) -> tuple[str, str]:
    """The tests' tokenizers, with models and pictures of full size."""
    tiny = test_helper("tiny_scorers")
    clip, blip = tiny.save_clip(folder / "clip"), tiny.save_blip(folder / "blip")
    own = transformers.CLIPConfig.from_pretrained(clip).text_config
    ends = {"bos_token_id": own.bos_token_id, "eos_token_id": own.eos_token_id}
    transformers.CLIPModel(transformers.CLIPConfig(text_config=ends)).save_pretrained(clip)
    config = transformers.BlipConfig(text_config={"num_attention_heads": 12}, vision_config={"initializer_range": 0.02})
    transformers.BlipForConditionalGeneration(config).save_pretrained(blip)
    for name, pictures in ((clip, transformers.CLIPImageProcessor()), (blip, transformers.BlipImageProcessor())):
        processor = transformers.AutoProcessor.from_pretrained(name)
        processor.image_processor = pictures
        processor.save_pretrained(name)
    return clip, blip


class Loop:
    def __init__(self, clip: str, blip: str) -> None:
        self.clip = transformers.CLIPModel.from_pretrained(clip)
        self.blip = transformers.BlipForConditionalGeneration.from_pretrained(blip)
        self.for_clip, self.for_blip = map(transformers.AutoProcessor.from_pretrained, (clip, blip))

    def _text(self, text: str) -> Any:
        return self.for_clip(text=[text], return_tensors="pt", truncation=True, max_length=77)

    @torch.inference_mode()
    def score_clip(self, frames: Frames, plan: Plan) -> None:
        for text, images in (
            (plan.prompt, frames.images),
            (plan.early, frames.images[frames.first_late(plan.gamma) :]),
        ):
            for image in images:
                self.clip(**self._text(text), **self.for_clip(images=image, return_tensors="pt"))

    @torch.inference_mode()
    def score_blip(self, frames: Frames, plan: Plan) -> None:
        for image in frames.images:
            tokens = self.blip.generate(
                **self.for_blip(images=image, return_tensors="pt"), max_new_tokens=MAX_CAPTION_TOKENS
            )
            for text in (self.for_blip.decode(tokens[0], skip_special_tokens=True), plan.prompt):
                self.clip.get_text_features(**self._text(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=50)
    totals = {name: [0.0, 0.0] for name in ("clip", "blip")}
    with tempfile.TemporaryDirectory() as folder:
        clip, blip = save_models(Path(folder))
        loop, evaluator = Loop(clip, blip), Evaluator(Metrics(clip_model=clip, blip_model=blip), "cpu")
        for prompt in load_suite()[: parser.parse_args().clips]:
            frames = Frames.sample([Image.effect_noise((848, 480), 60).convert("RGB") for _ in range(Metrics.samples)])
            for name, total in totals.items():
                total[0] += seconds(partial(getattr(loop, f"score_{name}"), frames, prompt.plan))
                total[1] += seconds(partial(evaluator.result, name, frames, prompt.plan))
    totals["both"] = list(map(sum, zip(*totals.values(), strict=True)))
    for name, (looped, ours) in totals.items():
        print(f"{name}: loop {looped:.1f} s, ours {ours:.1f} s, {looped / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
