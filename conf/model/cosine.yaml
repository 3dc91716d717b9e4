defaults:
  - /knn_schema@_here_

name: cosine
