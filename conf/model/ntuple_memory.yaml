defaults:
  - /ntuple_schema@_here_

name: ntuple_memory
