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
  max_length: 32
  recompute: false
validation:
  every_steps: 100
  at_start: false
  most_tokens: 4000
  patience:
checkpoint:
  every_steps:
  every_seconds: 60.0
task: lm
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
  heads: 2
  ffn_width: 16
  layers: 1
  decoder_layers: 6
  activation: gelu_tanh
  recurrent:
  norm_first: true
  norm_eps: 1e-05
  embedding_norm: false
  positions: learned
  max_positions: 32
  first_position: 0
  segments: 0
  scale_embeddings: false
  tie_embeddings: true
  output_bias: false
  dropout: 0.084
  attention_dropout: 0.0
  activation_dropout: 0.0
  embedding_init: normal
tokenizer:
  from:
  vocab_size: 300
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
