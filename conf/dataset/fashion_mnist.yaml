defaults:
  - /dataset_schema@_here_

name: fashion_mnist
