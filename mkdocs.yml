site_name: pslpy
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences:
      relaxed_headers: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - Modelling: [language.md, data.md, inspecting.md, updating.md, java.md]
  - Methods: [solver.md, learning.md, search.md, budgets.md]
  - Large jobs: [scaling.md, databases.md, cluster.md]
  - Reference: [python.md, options.md, limits.md, architecture.md]
  - Measurements: [performance.md, learning-results.md, search-results.md, budgets-results.md]
