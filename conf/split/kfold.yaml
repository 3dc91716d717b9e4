defaults:
  - /split_schema@_here_

name: kfold
