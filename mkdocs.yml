site_name: decomix
site_description: Which cell types are in a bulk proteome or transcriptome, and which method to trust
strict: true
use_directory_urls: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme: {name: readthedocs, highlightjs: false}
extra_css: [site.css]
hooks: [scripts/mathml.py]
markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [engine]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            docstring_section_style: list
            members_order: source
            extensions: [griffe_pydantic]
nav:
  - Start:
      - index.md
      - tutorial.md
      - how-to/app.md
      - how-to/composition.md
      - science/analysis.md
      - how-to/figures.md
      - science/choosing.md
  - Your data:
      - reference/inputs.md
      - how-to/platforms.md
      - reference/signatures.md
      - reference/cell-types.md
      - how-to/mouse.md
      - how-to/r.md
      - how-to/python.md
  - Methods:
      - science/accuracy.md
      - science/logmix.md
      - science/methods.md
      - science/bayesdebulk.md
      - science/papers.md
      - science/speed.md
  - Benchmarks of your own:
      - reference/spec.md
      - reference/runs.md
      - how-to/own-method.md
      - reference/plugins.md
  - Reference:
      - reference/api.md
      - reference/data-sources.md
      - reference/architecture.md
