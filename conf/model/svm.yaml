defaults:
  - /svm_schema@_here_

name: svm
