# The seven methods that the paper ran on Mochi, and this pack's default, on the bundled tiny model.
format_version: 1
title: The miniature study
pipeline: miniature
workflow: miniature_ksampler  # used with --server
seeds: [0, 1, 2]
scoring:
  metrics: [miniature]
prompts:
  Ball:
    - a quiet lake where a red ball rolls in
    - a quiet meadow where a red ball rolls in
    - a quiet desert where a red ball rolls in
    - a quiet snowfield where a red ball rolls in
  Sun:
    - a quiet lake where a yellow sun comes out
    - a quiet meadow where a yellow sun comes out
    - a quiet desert where a yellow sun comes out
    - a quiet snowfield where a yellow sun comes out
  Balloon:
    - a quiet lake where a pink balloon floats up
    - a quiet meadow where a pink balloon floats up
    - a quiet desert where a pink balloon floats up
    - a quiet snowfield where a pink balloon floats up
methods:
  CFG:
    settings: {method: cfg}
  CFG Scale-Up:
    settings: {method: cfg}
    sampling: {cfg: 9}
    set:
      KSampler: {cfg: 9}
  Always-Add:
    settings: {method: always_add, bound: literal, schedule: paper}
  No frame factor:
    settings: {method: no_frame, bound: literal, schedule: paper}
  No step factor:
    settings: {method: no_step, bound: literal, schedule: paper}
  No rho factor:
    settings: {method: no_rho, bound: literal, schedule: paper}
  TPD (paper):
    settings: {method: tpd, bound: literal, schedule: paper}
  TPD (our default):
    settings: {}
