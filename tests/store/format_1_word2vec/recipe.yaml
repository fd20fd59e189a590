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
  name: adam
  rate: 0.025
  betas:
  - 0.9
  - 0.98
  eps: 1e-09
  momentum: 0.95
  newton_steps: 5
  weight_decay: 0.0
  clip:
  average: 0.0
  freeze: []
  freeze_layers: 0
  layer_decay: 1.0
  head_boost: 1.0
schedule:
  name: linear
  warmup: 4000
  decay: 0.7
  most_epochs: 90
batch:
  tokens: 2048
  examples:
  accumulate: 1
  max_length: 256
  recompute: false
validation:
  every_steps:
  at_start: false
  most_tokens:
  patience:
checkpoint:
  every_steps:
  every_seconds: 60.0
task: word2vec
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
  width: 8
  heads: 1
  ffn_width: 2048
  layers: 6
  decoder_layers: 6
  activation: relu
  recurrent:
  norm_first: false
  norm_eps: 1e-05
  embedding_norm: false
  positions: sinusoidal
  max_positions: 1024
  first_position: 0
  segments: 0
  scale_embeddings: true
  tie_embeddings: true
  output_bias: false
  dropout: 0.1
  attention_dropout: 0.0
  activation_dropout: 0.0
  embedding_init: normal
tokenizer:
  from:
  vocab_size: 1000000
  lowercase: false
masking:
  share: 0.15
  whole_words: false
  next_sentence: true
elmo:
  character_width: 16
  filters:
  - 32
  - 32
  - 64
  - 128
  - 256
  - 512
  - 1024
  highways: 2
  cells: 4096
  clip: 3.0
word2vec:
  kind: skip-gram
  window: 5
  negatives: 5
  subsampling: 0.001
  least_count: 3
