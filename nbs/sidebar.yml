website:
  sidebar:
    contents:
      - text: Quick start
        href: index.ipynb
      - guide/06_installing.ipynb
      - guide/00_your_data.ipynb
      - guide/04_logs.ipynb
      - guide/07_dosing_tables.ipynb
      - guide/05_which_method.ipynb
      - guide/01_reading_the_report.ipynb
      - guide/02_privacy.ipynb
      - section: Tutorials
        contents: tutorials/*
      - reference.ipynb
      - section: Benchmarks
        contents:
          - guide/03_benchmarks.ipynb
          - guide/08_pk_benchmarks.ipynb
          - guide/09_chain_parts.ipynb
      - section: Internals
        contents:
          - 00_errors.ipynb
          - 01_panel.ipynb
          - section: Files
            contents: files/*
          - section: Columns
            contents: columns/*
          - section: Rules
            contents: rules/*
          - section: Kinds of data
            contents:
              - auto: kinds/*.ipynb
              - section: Cohorts
                contents: kinds/cohort/*
              - section: Logs
                contents: kinds/logs/*
              - section: Dosing tables
                contents: kinds/dosing/*
          - section: Generators
            contents:
              - auto: generators/*.ipynb
              - section: VisitChain
                contents: generators/chain/*
              - section: VAMBN
                contents: generators/vambn/*
              - section: HealthGAN and baselines
                contents: generators/tabular/*
              - section: Avatar and Pca
                contents: generators/blending/*
              - section: For dosing tables
                contents: generators/dosing/*
          - section: Saved models
            contents:
              - auto: saving/*.ipynb
              - auto: saving/format_5/*
          - section: Pharmacokinetics
            contents:
              - auto: pk/*.ipynb
              - section: Trial design
                contents: pk/design/*
              - section: The guard
                contents: pk/guard/*
          - section: Analysis
            contents: analysis/*
          - section: Evaluation
            contents:
              - auto: evaluation/*.ipynb
              - section: Privacy
                contents: evaluation/privacy/*
              - section: Dosing tables
                contents: evaluation/dosing/*
          - section: Mathematics and plots
            contents:
              - auto: stats/*
              - auto: plots/*
          - section: Data sets
            contents: datasets/*
          - 02_release.ipynb
          - 03_options.ipynb
          - 04_cli.ipynb
