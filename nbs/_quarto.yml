project:
  type: website
  post-render: offline.lua

filters: [site.lua]

format:
  html:
    theme: default  # the other themes fetch a web font
    css: styles.css
    toc: true
    html-math-method: mathml  # MathJax would need a network
    code-overflow: wrap
    tbl-colwidths: false
    grid:
      body-width: 950px
      margin-width: 200px
    keep-md: true
  commonmark: default

website:
  page-navigation: true
  navbar:
    background: "#1f4e79"
    search: true
  sidebar:
    style: docked
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
