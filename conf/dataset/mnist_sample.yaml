defaults:
  - /dataset_schema@_here_

name: mnist_sample
