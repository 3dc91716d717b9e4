# @package _global_
# Four classifiers on one random half-and-half split of 26,000 letters. model=NAME adds a fifth.
defaults:
  - /model@compare.custom_l2: l2
  - /model@compare.custom_l1: l1
  - /model@compare.fitcknn: l2
  - /model@compare.fitcecoc: svm
  - override /dataset: emnist_letters_26000
  - override /split: random
  - override /model: null
  - _self_

split:
  test_fraction: 0.5
compare:
  custom_l2:
    k: ${or_else:${k},28}
  custom_l1:
    k: ${or_else:${k},28}
  fitcknn:
    k: 1
