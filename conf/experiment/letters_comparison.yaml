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

# Shown beside our figures only where the data, its sizes and the model are the study's.
published:
  dataset: emnist_letters
  training_images: 13000
  test_images: 13000
  results:
    - {model: l2 k=28, correct: 9496, seconds: 424}
    - {model: l1 k=28, correct: 9202, seconds: 423}
    - {model: l2 k=1, correct: 10096, seconds: 21.5}
    - {model: svm C=1, correct: 9518, seconds: 41.3}
