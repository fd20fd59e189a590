text: []
label:
choice: []
header:
sheet:
seed: 0
budget:
  minutes:
  epochs:
  steps: 60
optimizer:
  name: muon
  rate: 0.01
  betas:
  - 0.9
  - 0.99
  eps: 1e-09
  momentum: 0.9
  newton_steps: 5
  weight_decay: 1.0
  clip: 1.0
  average: 0.05
  freeze: []
  freeze_layers: 0
  layer_decay: 1.0
  head_boost: 1.0
schedule:
  name: trapezoid
  warmup: 7
  decay: 0.7
  most_epochs:
batch:
  tokens: 256
  examples:
  accumulate: 1
  max_length: 64
  recompute: false
validation:
  every_steps: 100
  at_start: false
  most_tokens: 4000
  patience:
checkpoint:
  every_steps:
  every_seconds: 60.0
task: elmo
from:
preset: auto
data:
- checkpoint/data.jsonl
valid: []
documents:
keep:
  shortest: 0
  longest:
  letters: 0.0
model:
  width: 16
  heads: 1
  ffn_width: 2048
  layers: 2
  decoder_layers: 6
  activation: relu
  recurrent:
  norm_first: false
  norm_eps: 1e-05
  embedding_norm: false
  positions: sinusoidal
  max_positions: 2048
  first_position: 0
  segments: 0
  scale_embeddings: true
  tie_embeddings: true
  output_bias: false
  dropout: 0.084
  attention_dropout: 0.0
  activation_dropout: 0.0
  embedding_init: normal
tokenizer:
  from:
  vocab_size: 1000
  lowercase: false
masking:
  share: 0.15
  whole_words: false
  next_sentence: true
elmo:
  character_width: 4
  filters:
  - 1
  - 2
  - 3
  - 4
  - 6
  highways: 1
  cells: 12
  clip: 3.0
word2vec:
  kind: skip-gram
  window: 5
  negatives: 5
  subsampling: 0.001
  least_count: 3
