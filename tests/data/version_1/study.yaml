format_version: 1
workflow: miniature_ksampler
scoring: {metrics: [judge, miniature], judge: local}
prompts:
  - a quiet lake where a red ball rolls in
  - a quiet lake [30%] a red ball rolls in [70%] a yellow sun comes out
  - a quiet lake
methods:
  CFG: {settings: {method: cfg}}
  TPD: {settings: {}}
