project:
  type: website

format:
  html:
    theme: default  # the other themes fetch a web font
    css: styles.css
    toc: true
    keep-md: true
  commonmark: default

website:
  page-navigation: true
  navbar:
    background: "#1f4e79"
    search: true
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
