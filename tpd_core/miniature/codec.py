"""The miniature's VAE: a linear map with Wan's geometry (16 channels, 8 pixels and 4 frames to a cell).

It is linear on purpose. A learned decoder would tidy up the damage that bad guidance does.
"""

import torch
from torch.nn import functional

CHANNELS = 16
CELL = 8
FRAME_STRIDE = 4


class Codec(torch.nn.Module):
    basis: torch.Tensor
    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basis", torch.zeros(CHANNELS, 3, 1, CELL, CELL))
        self.register_buffer("mean", torch.zeros(3, 1, 1, 1))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, clips: torch.Tensor) -> None:
        """Keep the principal components of the clips' cells, scaled to give latents of unit variance."""
        self.mean = clips.mean((0, 2, 3, 4)).view_as(self.mean)
        cells = functional.unfold((clips - self.mean).transpose(1, 2).flatten(0, 1), CELL, stride=CELL)
        cells = cells.transpose(1, 2).flatten(0, 1)
        variances, components = torch.linalg.eigh(cells.T @ cells / len(cells))
        self.basis = components.T.flip(0)[:CHANNELS].reshape(self.basis.shape)
        self.scale = variances[-CHANNELS:].mean().sqrt()

    def encode_key_frames(self, frames: torch.Tensor) -> torch.Tensor:
        """Pixels [B, 3, F, H, W] in 0..1 to latents [B, CHANNELS, F, H/CELL, W/CELL]."""
        return functional.conv3d(frames - self.mean, self.basis, stride=(1, CELL, CELL)) / self.scale

    def encode(self, video: torch.Tensor) -> torch.Tensor:
        return self.encode_key_frames(video[:, :, ::FRAME_STRIDE])

    def decode(self, latents: torch.Tensor) -> torch.Tensor:
        """Latents to pixels in 0..1, with cross-fades between the key frames."""
        keys = functional.conv_transpose3d(latents * self.scale, self.basis, stride=(1, CELL, CELL))
        keys = (keys + self.mean).clamp(0, 1)
        length = (keys.shape[2] - 1) * FRAME_STRIDE + 1
        return functional.interpolate(keys, (length, *keys.shape[3:]), mode="trilinear", align_corners=True)
