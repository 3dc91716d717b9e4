defaults:
  - /knn_schema@_here_

name: pair_match
