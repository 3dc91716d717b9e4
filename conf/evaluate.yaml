# The options, their types and their defaults are in glyphmatch/cli/evaluate/schema.py.
defaults:
  - evaluate_schema
  - dataset: mnist_sample
  - split: official
  - model: pair_match
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  job:
    name: evaluate
  # Microseconds, so that runs started together never share a folder.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    sweep:
      _target_: glyphmatch.cli.evaluate.sweep.SweepStart
  help:
    template: |
      usage: glyphmatch evaluate [-m] [NAME=VALUE ...]

      Score a model on a dataset, and write tables and pictures to a new folder.

        glyphmatch evaluate dataset=mnist model=l2 k=3
        glyphmatch evaluate dataset=file dataset.path=train.npz dataset.test_path=test.npz
        glyphmatch evaluate model=l2 k=auto model.weights=auto
        glyphmatch evaluate model=svm split=kfold figure_format=pdf
        glyphmatch evaluate experiment=letters_comparison
        glyphmatch evaluate -m model=pair_match,l1,l2 k=1,3,5,28 seed=0,1,2

      Choices:

      $APP_CONFIG_GROUPS
      Options, with those of the chosen dataset, split and model (null leaves the default):

      $CONFIG
      --hydra-help lists Hydra's own flags.
