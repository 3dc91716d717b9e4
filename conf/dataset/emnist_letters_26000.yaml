# Stands in for the letters study's own file.
defaults:
  - emnist_letters

max_images: 26000
