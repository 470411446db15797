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
  - Start here: index.md
  - tutorial.md
  - How to:
      - how-to/composition.md
      - how-to/platforms.md
      - how-to/analysis.md
      - how-to/figures.md
      - how-to/atlas.md
      - how-to/app.md
      - how-to/r.md
      - how-to/python.md
      - how-to/mouse.md
      - how-to/choosing.md
      - how-to/own-method.md
      - how-to/plugins.md
      - how-to/clusters.md
  - Reference:
      - reference/commands.md
      - reference/inputs.md
      - reference/samples.md
      - reference/outputs.md
      - reference/methods.md
      - reference/signatures.md
      - reference/cell-types.md
      - reference/spec.md
      - reference/runs.md
      - reference/plugins.md
      - reference/api.md
      - reference/data-sources.md
      - reference/architecture.md
  - The science:
      - science/accuracy.md
      - science/logmix.md
      - science/analysis.md
      - science/platforms.md
      - science/methods.md
      - science/bayesdebulk.md
      - science/choosing.md
      - science/papers.md
      - science/speed.md
