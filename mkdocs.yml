site_name: kernelcore
strict: true
theme: readthedocs
nav:
  - Start: index.md
  - Tasks:
      - gram.md
      - regression.md
      - classification.md
      - tables.md
      - tuning.md
      - kriging.md
      - interpolation.md
      - likelihoods.md
      - series.md
      - large-processes.md
      - optimisation.md
      - distributions.md
      - serving.md
      - gpu.md
  - Further topics:
      - kernels.md
      - frames.md
      - density.md
      - features.md
      - sums.md
      - kernel-trick.md
  - Reference:
      - api.md
      - migrating.md
      - accuracy.md
      - performance.md
  - Development:
      - architecture.md
      - contributing.md
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
