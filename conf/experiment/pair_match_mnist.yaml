# @package _global_
# All 70,000 MNIST images, split at random into 63,000 and 7,000.
defaults:
  - override /dataset: mnist
  - override /split: random
  - override /model: pair_match

counts_table: true
split:
  test_fraction: 0.1

# Shown beside our figure only where the data, its sizes and the model are the study's.
published:
  dataset: mnist
  training_images: 63000
  test_images: 7000
  results:
    - model: pair_match k=1
      note: "Published, for another draw: about 96.4%; its table of counts sums to 96.19%."
