# Builds the book, reads it in a browser, and publishes it.
# In the repository's settings, set Pages to deploy from GitHub Actions.
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash -el {0} # a login shell, which activates the environment
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v3
        with:
          environment-file: environment.yml
      - name: Build the book
        run: >-
          snakemake --cores all --quiet rules host
          --config "repository=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      # The build fetches only the files that its chapters read, and goes on without any that fail.
      - name: Publish no chapter without its results
        run: |
          if grep --recursive --files-with-matches --include='*.html' \
            'This chapter has no results, because' results/book; then
            exit 1
          fi
      - name: Read every page in a browser
        run: pytest tests/workflow/browser/test_pages.py --book results/book
      - uses: actions/upload-pages-artifact@v5
        with:
          path: results/book

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
