defaults:
  - /file_schema@_here_

name: file
