"""Puts TPD into ComfyUI's samplers through the host's wrapper hooks.

TPD Apply and TPD Guider bring it on the model (`model.py`), and the TPD node on the conditioning (`clip.py`). Both
routes end in `Sampling.guided`.
"""
