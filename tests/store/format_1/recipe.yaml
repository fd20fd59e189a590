task: translate
preset: auto
data:
- checkpoint/data.jsonl
valid: []
source:
target:
header:
sheet:
seed: 0
budget:
  minutes:
  epochs:
  steps: 600
model:
  width: 24
  heads: 2
  ffn_width: 32
  layers: 1
  decoder_layers: 1
  activation: relu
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
  dropout: 0.0
  attention_dropout: 0.0
  activation_dropout: 0.0
  embedding_init: normal
tokenizer:
  kind: subwords
  vocab_size: 400
optimizer:
  name: muon
  rate: 0.01
  betas:
  - 0.9
  - 0.98
  eps: 1e-09
  momentum: 0.9
  newton_steps: 5
  weight_decay: 1.0
  clip: 1.0
  average: 0.05
  freeze: []
schedule:
  name: trapezoid
  warmup: 75
  decay: 0.7
batch:
  tokens: 512
  examples:
  accumulate: 1
  max_length: 256
loss:
  smoothing: 0.1
  consistency: 1.0
augment:
  subword_dropout: 0.05
  reverse: 0.5
validation:
  every_steps: 200
  patience:
checkpoint:
  every_steps:
  every_seconds: 60.0
decoding:
  beam: 4
  length_penalty: 1.0
