# Behind `tpd calibrate`, which adds the pipeline or the workflow.
format_version: 1
title: Calibration
find_strength: true
prompts: suite
scoring:
  metrics: [signs]
  clip_model: google/siglip-base-patch16-224
methods:
  CFG: {strength: 0}
  TPD: {strength: [0.25, 0.5, 1, 2, 4]}
