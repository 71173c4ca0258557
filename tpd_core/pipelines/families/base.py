"""What TPD must know of a diffusers pipeline, with the answers that most pipelines share."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from ...guidance.schedule import StepSchedule

TransformerInputs = Mapping[str, Any]
OnStep = Callable[[int, int], None]
TEXT = "encoder_hidden_states"
TEXT_AND_MASK = {"prompt_embeds": TEXT, "prompt_attention_mask": "encoder_attention_mask"}
# The names that a pipeline's call has for the fields of `Sampling`.
CALL_NAMES = {"width": "width", "height": "height", "frames": "num_frames", "steps": "num_inference_steps"}


class Frames(NamedTuple):
    """The latent frames that the model does not make up."""

    references: int = 0
    """How many lead the latent and are cut from the clip."""
    given: Sequence[int] = ()
    """Those that show a given image. They count as part of the clip, and are never corrected."""
    are_pinned: bool = False
    """Whether the model gets the given frames without noise. What it predicts for them then means nothing."""


class Audio(NamedTuple):
    waveform: Tensor
    """[channels, samples] in -1..1."""
    sample_rate: int


class Family:
    """One model's text-to-video and image-to-video pipelines."""

    text_class: ClassVar[str]
    image_class: ClassVar[str | None] = None
    guider_transformer: ClassVar[str | None] = None
    """The transformer's class, if its pipelines can take `TPDGuidance`."""
    text_inputs: ClassVar[Mapping[str, str]] = {"prompt_embeds": TEXT}
    """What `encode_prompt` returns, in order: the pipeline's name for each tensor, and the transformer's."""
    batches_cfg: ClassVar[bool] = False
    """One call on [negative, prompt], as against a call on the prompt and then one on the negative."""
    libraries: ClassVar[tuple[str, ...]] = ("diffusers", "transformers")
    """Where its model_index.json may take classes from."""
    cfg_name: ClassVar[str] = "guidance_scale"
    usual_fps: ClassVar[int]

    # Guiding

    def transformers(self, pipe: Any) -> list[Any]:
        return [pipe.transformer]

    def as_inputs(self, pipe: Any, encoded: Sequence[Tensor]) -> dict[str, Tensor]:
        """The transformer's arguments for what `encode_prompt` returned."""
        return dict(zip(self.text_inputs.values(), encoded, strict=False))

    def token_limit(self, pipe: Any, prompt_embeds: Tensor) -> dict[str, int]:
        """The options of `encode_prompt` that pad another text like this one."""
        return {"max_sequence_length": prompt_embeds.shape[1]}

    def as_video(self, tensor: Tensor, inputs: TransformerInputs) -> Tensor:
        """A [B, C, F, H, W] view of a latent or a prediction."""
        return tensor

    def frames(self, transformer: Any, inputs: TransformerInputs) -> Frames:
        """Read once for each run, since it may wait for the device."""
        return Frames()

    def schedule(self, levels: Sequence[float]) -> StepSchedule:
        return StepSchedule(levels)

    def is_side_pass(self, cache_context: str) -> bool:
        """Whether a later call within a step serves some other guidance than CFG."""
        return False

    def shown_cfg(self, pipe: Any) -> float | None:
        """This step's scale. None has it measured from the predictions."""
        return float(pipe.guidance_scale) if self.batches_cfg else None

    # Loading

    def takes_text_and_image(self, index: Mapping[str, Any]) -> bool:
        """Whether the checkpoint with this model_index.json works in both classes, and not only in its own."""
        return False

    def dtypes(self, source: str) -> dict[str, torch.dtype]:
        """By component, on an accelerator."""
        return {"default": torch.bfloat16}

    # Rendering

    def fps(self, pipe: Any) -> int:
        return self.usual_fps

    def defaults(self, pipe: Any) -> dict[str, Any]:
        """The model's own values for the fields of `Sampling`."""
        parameters = inspect.signature(pipe.__call__).parameters
        names = {**CALL_NAMES, "cfg": self.cfg_name}
        found = {field: parameters[name].default for field, name in names.items() if name in parameters}
        return {**found, "fps": self.fps(pipe)}

    def options(self, pipe: Any, sampling: Mapping[str, Any]) -> dict[str, Any]:
        """The pipeline's arguments for the fields of `Sampling`. It refuses what the model cannot do."""
        sizes = {name: sampling[field] for field, name in CALL_NAMES.items() if sampling[field]}
        return {**sizes, self.cfg_name: sampling["cfg"], "negative_prompt": sampling["negative"], "output_type": "pt"}

    def generator(self, pipe: Any) -> torch.Generator:
        """On the CPU, so that a seed gives the same noise on any device."""
        return torch.Generator()

    def call(self, pipe: Any, options: dict[str, Any], on_step: OnStep) -> Any:
        def step_ended(_pipe: Any, index: int, *_: Any) -> dict[str, Any]:
            on_step(index + 1, pipe.num_timesteps)
            return {}

        return pipe(**options, callback_on_step_end=step_ended)

    def video(self, pipe: Any, output: Any) -> Tensor:
        """The first clip of a call's output: [frames, 3, height, width] in 0..1."""
        video: Tensor = output.frames[0]
        return video

    def audio(self, pipe: Any, output: Any) -> Audio | None:
        return None


def marked_frames(marks: Tensor) -> list[int]:
    return [frame for frame, mark in enumerate(marks.tolist()) if mark]


def pinned_frames(timestep: Tensor, frames: int) -> Frames:
    """For a model that takes a timestep for each token, which is 0 in a given frame."""
    given = marked_frames(timestep[0].reshape(frames, -1)[:, 0] == 0) if timestep.ndim > 1 else []
    return Frames(given=given, are_pinned=bool(given))
