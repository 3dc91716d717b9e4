defaults:
  - /dataset_schema@_here_

name: usps
