project:
  output-dir: _docs

website:
  title: "synthlong"
  site-url: "/"
  description: "Synthetic longitudinal health data, with the evidence to release it"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
