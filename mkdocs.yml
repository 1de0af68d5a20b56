site_name: kernelcore
strict: true
theme: readthedocs
nav:
  - Start: index.md
  - Guide:
      - kernel-trick.md
      - kernels.md
      - solvers.md
      - sums.md
      - svm.md
      - choosing.md
      - frames.md
      - optimisation.md
      - kriging.md
      - large-regression.md
      - distributions.md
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
