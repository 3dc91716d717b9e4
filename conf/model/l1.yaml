defaults:
  - /knn_schema@_here_

name: l1
