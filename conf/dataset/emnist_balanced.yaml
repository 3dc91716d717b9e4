defaults:
  - /dataset_schema@_here_

name: emnist_balanced
