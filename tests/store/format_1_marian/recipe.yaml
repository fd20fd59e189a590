seed: 0
budget:
  minutes:
  epochs:
  steps: 1200
optimizer:
  name: adamw
  rate: 0.01
  betas:
  - 0.9
  - 0.98
  eps: 1e-06
  momentum: 0.95
  newton_steps: 5
  weight_decay: 0.01
  clip: 1.0
  average: 0.0
  freeze: []
  freeze_layers: 0
  layer_decay: 1.0
  head_boost: 1.0
schedule:
  name: linear
  warmup: 33
  decay: 0.7
  most_epochs: 40
batch:
  tokens: 256
  examples:
  accumulate: 1
  max_length: 256
  recompute: false
validation:
  every_steps: 400
  at_start: true
  never_worse: true
  most_tokens:
  patience:
checkpoint:
  every_steps:
  every_seconds: 60.0
task: translate
from: marian
preset: auto
data:
- checkpoint/data.jsonl
valid: []
source:
target:
header:
sheet:
model:
  width: 24
  heads: 2
  ffn_width: 32
  layers: 1
  decoder_layers: 1
  activation: swish
  recurrent:
  norm_first: false
  norm_eps: 1e-05
  embedding_norm: false
  positions: sinusoidal_halves
  max_positions: 128
  first_position: 0
  segments: 0
  scale_embeddings: true
  tie_embeddings: true
  output_bias: true
  dropout: 0.0
  attention_dropout: 0.0
  activation_dropout: 0.0
  embedding_init: normal
tokenizer:
  kind: subwords
  vocab_size: 8000
loss:
  smoothing: 0.1
  consistency: 0.0
augment:
  subword_dropout: 0.0
  reverse: 0.0
  placeholders: 0.0
decoding:
  beam: 4
  length_penalty: 1.0
