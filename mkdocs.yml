site_name: disttree
site_description: Decision trees, forests and boosted trees on data too big for one process
site_dir: build/site
use_directory_urls: false  # so that the pages also open from the disk
copyright: Apache-2.0

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Coming from scikit-learn: scikit-learn.md
      - Coming from LightGBM or XGBoost: lightgbm-xgboost.md
      - Coming from MLlib: spark.md
  - How-to:
      - guide.md
      - Read data:
          - files.md
          - csv.md
          - tables.md
          - storage.md
      - Train:
          - ensembles.md
          - constraints.md
          - tuning.md
      - Judge and explain:
          - evaluating.md
          - inspecting.md
          - reading.md
          - reasons.md
          - segments.md
      - Run a model:
          - predicting.md
          - exporting.md
          - drift.md
          - mlflow.md
          - deploying.md
          - nightly.md
  - Reference:
      - Python API: api.md  # docs/hooks/reference.py adds a page for each name that it lists
      - commands.md
      - model-file.md
      - benchmarks.md
      - Changelog: repository/CHANGELOG.md
  - Explanation:
      - algorithms.md
      - criteria.md
      - architecture.md
      - testing.md
      - Contributing: repository/CONTRIBUTING.md

exclude_docs: /hooks/
not_in_nav: /repository/
hooks:
  - docs/hooks/reference.py
  - docs/hooks/repository.py
watch: [disttree, examples, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the system's fonts, so that no page asks another host for anything
  icon:
    logo: material/file-tree
  palette:
    primary: blue grey
    accent: blue
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - navigation.top
    - search.highlight
    - toc.follow
extra_css: [site.css]
extra:
  generator: false

markdown_extensions:
  - md_in_html
  - tables
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # GitHub's anchors, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/hooks/docstrings.py]
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
