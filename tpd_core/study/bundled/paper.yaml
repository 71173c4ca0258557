# The paper's nine methods, and this pack's default as a tenth. The prompts are ours, since the paper lists none.
format_version: 1
title: The paper's study
prompts: suite
seeds: [0]
scoring:
  metrics: [clip, blip, judge]
baseline: Mochi
published_in: >-
  From the text of the appendix of Kang and Zwicker, arXiv 2607.26706.
  Their prompts, constants, checkpoints and hardware are not ours.
methods:
  Mochi:
    workflow: paper_mochi
    published: {clip_score: 0.3017, clip_early: 0.2865, blip: 0.6883, tcs: 3.1850, tvr: 0.4950, seconds: 114}
  HunyuanVideo:
    workflow: paper_hunyuanvideo
    published: {blip: 0.7098, tcs: 2.8250}
  CogVideoX:
    workflow: paper_cogvideox
    published: {eps: 3.7475}
  CFG Scale-Up:
    workflow: paper_cfg_scale_up
    published: {clip_score: 0.3019, clip_early: 0.2863, tvr: 0.5275}
  Always-Add:
    workflow: paper_always_add
    published: {clip_early: 0.2850, tcs: 3.3325, tvr: 0.4900, seconds: 168}
  No frame factor:
    workflow: paper_no_frame
    published: {clip_early: 0.2691, tcs: 3.4175, seconds: 168}
  No step factor:
    workflow: paper_no_step
    published: {seconds: 168}
  No rho factor:
    workflow: paper_no_rho
    published: {tcs: 3.2600, seconds: 168}
  TPD (paper):
    workflow: paper_tpd
    published: {clip_score: 0.3109, clip_early: 0.2580, blip: 0.7140, tcs: 3.8775, tvr: 0.3225, seconds: 248}
  TPD (our default):
    workflow: paper_tpd
    settings: {}
