seed: 0
budget:
  minutes:
  epochs:
  steps: 1200
optimizer:
  name: muon
  rate: 0.01
  betas:
  - 0.9
  - 0.98
  eps: 1e-09
  momentum: 0.9
  newton_steps: 5
  weight_decay: 0.05
  clip: 1.0
  average: 0.05
  freeze: []
  freeze_layers: 0
  layer_decay: 1.0
  head_boost: 1.0
schedule:
  name: trapezoid
  warmup: 100
  decay: 0.7
  most_epochs:
batch:
  tokens: 256
  examples:
  accumulate: 1
  max_length: 256
  recompute: false
validation:
  every_steps: 400
  at_start: false
  never_worse: false
  most_tokens:
  patience:
checkpoint:
  every_steps:
  every_seconds: 60.0
task: translate
from:
preset: auto
data:
- checkpoint/data.jsonl
valid: []
source:
target:
header:
sheet:
model:
  width: 32
  heads: 2
  ffn_width: 32
  layers: 1
  decoder_layers: 1
  activation: relu
  recurrent:
  norm_first: true
  norm_eps: 1e-05
  embedding_norm: false
  positions: sinusoidal
  max_positions: 1024
  first_position: 0
  segments: 0
  scale_embeddings: true
  tie_embeddings: true
  output_bias: false
  dropout: 0.05
  attention_dropout: 0.0
  activation_dropout: 0.0
  embedding_init: normal
tokenizer:
  kind: subwords
  vocab_size: 400
loss:
  smoothing: 0.1
  consistency: 0.0
augment:
  subword_dropout: 0.0
  reverse: 0.0
  placeholders: 0.05
decoding:
  beam: 4
  length_penalty: 1.0
