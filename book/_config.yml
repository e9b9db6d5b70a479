title: Bayesian inference from complex survey samples
author: the svybayes contributors
copyright: "2026"
only_build_toc_files: false  # so that a page left out of the contents is an error

execute:
  execute_notebooks: "off"  # the workflow has already run them, with papermill

bibtex_bibfiles: [references.bib]

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

launch_buttons:
  colab_url: ""

html:
  home_page_in_navbar: true

sphinx:
  recursive_update: true
  config:
    extensions:  # Jupyter Book's own include sphinx_thebe, which logs an error on every page
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    autodoc_member_order: alphabetical
    autodoc_preserve_defaults: true
    autodoc_typehints: description
    autodoc_typehints_description_target: documented_params
    copybutton_exclude: .linenos, .gp, .go, .uncopied  # prompts, their output, and marks of a diff
    default_role: py:obj  # a `name` in a docstring links to its entry, if it has one
    napoleon_use_ivar: true
    python_use_unqualified_type_names: true
    toc_object_entries_show_parents: hide
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    mathjax_path: tex-svg-full.js  # copied in by the workflow, so that the book reads offline
    myst_heading_anchors: 3
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_theme_options:
      navbar_persistent: []  # otherwise a top bar with a second search box appears
    html_context:
      default_mode: auto  # light or dark, as the device is set
