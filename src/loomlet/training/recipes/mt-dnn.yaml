# The settings of Liu et al. 2019. Extend it with `tasks` of your own.
from: google-bert/bert-base-uncased
pair_head: san
budget:
  epochs: 5
batch:
  examples: 32
optimizer:
  name: adamax
  rate: 5e-5
  weight_decay: 0
  clip: 1
  layer_decay: 1
  head_boost: 1
