website:
  sidebar:
    contents:
      - text: Quick start
        href: index.ipynb
      - section: Guide
        contents: guide/*
      - section: Tutorials
        contents: tutorials/*
      - 01_release.ipynb
      - 02_cli.ipynb
      - section: Data
        contents: data/**
      - section: Pharmacokinetics
        contents: pk/**
      - section: Generators
        contents: generators/**
      - section: Analysis
        contents: analysis/*
      - section: Evaluation
        contents: evaluation/**
      - section: Mathematics and plots
        contents:
          - auto: stats/*
          - auto: plots/*
      - section: Data sets
        contents: datasets/*
