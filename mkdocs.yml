site_name: deap_gpso
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Getting started: index.md
  - Choosing settings: settings.md
  - Noise and changing tasks: noise.md
  - Cases and objectives: guidance.md
  - Pruning and printing: readable-answers.md
  - Long and parallel runs: long-runs.md
  - Comparing methods: studies.md
  - Symbolic regression: regression.md
  - Accuracy of the formulas: regression-accuracy.md
  - Vector fields: vector-fields.md
  - Geometric semantic GP: semantic-gp.md
  - "Paper: particle swarm programming": paper-psp.md
  - "Paper: rules for vector fields": paper-vector-fields.md
  - Benchmarks: benchmarks.md
  - "Results: semantic GP": results/semantic-gp.md
  - "Results: the study of swarm rules": results/vector-field-study.md
  - "Results: rules for measured fields": results/vector-fields.md
  - "Results: particle swarm programming": results/paper-psp.md
  - "Results: many workers": results/many-workers.md
  - "Reference: checkpoints and workers": reference/checkpoints.md
  - "Reference: studies": reference/studies.md
  - "Reference: trees as text": reference/tree-text.md
  - "Reference: vector fields": reference/vector-fields.md
  - Architecture and contributing: architecture.md
  - API reference: api.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "!^(state|restore|checkpoint_settings|report|notice_deletions|generate_again|mid_generation)$"]
