defaults:
  - /accurate_schema@_here_

name: accurate
