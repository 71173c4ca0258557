"""LTX-Video and LTX-2, whose transformers take the video as a row of tokens."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...guidance.schedule import StepSchedule
from .base import TEXT, TEXT_AND_MASK, Audio, Family, Frames, TransformerInputs, pinned_frames


class LTX(Family):
    text_class = "LTXPipeline"
    image_class = "LTXImageToVideoPipeline"
    guider_transformer: ClassVar[str | None] = "LTXVideoTransformer3DModel"
    text_inputs = TEXT_AND_MASK
    batches_cfg = True
    usual_fps = 25

    def as_video(self, tensor: Tensor, inputs: TransformerInputs) -> Tensor:
        if tensor.ndim == 5:  # image-to-video unpacks the tokens for its scheduler
            return tensor
        video: Tensor = tensor.unflatten(1, (inputs["num_frames"], inputs["height"], inputs["width"]))
        return video.movedim(-1, 1)

    def frames(self, transformer: Any, inputs: TransformerInputs) -> Frames:
        return pinned_frames(inputs["timestep"], inputs["num_frames"])

    def takes_text_and_image(self, index: Mapping[str, Any]) -> bool:
        return True

    def generator(self, pipe: Any) -> torch.Generator:
        """Image-to-video draws its decoder's noise on the device, which a CPU generator cannot do."""
        draws_on_device = type(pipe).__name__ == LTX.image_class and pipe.vae.config.timestep_conditioning
        return torch.Generator(pipe._execution_device if draws_on_device else "cpu")


class LTX2(LTX):
    """Its audio has a scheduler of its own, which TPD never touches."""

    text_class = "LTX2Pipeline"
    image_class = "LTX2ImageToVideoPipeline"
    guider_transformer = None  # its modular pipeline takes no guider but its own
    libraries = (*LTX.libraries, "ltx2")
    usual_fps = 24

    def as_inputs(self, pipe: Any, encoded: Sequence[Tensor]) -> dict[str, Tensor]:
        if "padding_side" not in inspect.signature(pipe.connectors.forward).parameters:
            raise ValueError("TPD cannot follow LTX-2 in this version of diffusers; run pip install -U diffusers.")
        video, audio, mask = pipe.connectors(*encoded, padding_side=getattr(pipe.tokenizer, "padding_side", "left"))
        return {
            TEXT: video,
            "encoder_attention_mask": mask,
            "audio_encoder_hidden_states": audio,
            "audio_encoder_attention_mask": mask,
        }

    def schedule(self, levels: Sequence[float]) -> StepSchedule:
        """A second stage refines a finished clip, and starts well below pure noise."""
        return StepSchedule.from_sigmas(levels)

    def is_side_pass(self, cache_context: str) -> bool:
        return True  # the negative was in the first call's batch

    def defaults(self, pipe: Any) -> dict[str, Any]:
        return {**super().defaults(pipe), "frames": 121}

    def options(self, pipe: Any, sampling: Mapping[str, Any]) -> dict[str, Any]:
        """The frame rate sets the audio's length."""
        return {**super().options(pipe, sampling), "frame_rate": sampling["fps"]}

    def audio(self, pipe: Any, output: Any) -> Audio:
        return Audio(output.audio[0].float().cpu(), pipe.vocoder.config.output_sampling_rate)
