# @package _global_
# All 70,000 MNIST images, split at random into 63,000 and 7,000.
defaults:
  - override /dataset: mnist
  - override /split: random
  - override /model: pair_match

counts_table: true
split:
  test_fraction: 0.1
