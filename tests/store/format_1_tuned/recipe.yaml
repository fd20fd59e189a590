text: []
label:
choice: []
header:
sheet:
task:
data: []
valid: []
head_dropout: 0.1
seed: 0
budget:
  minutes:
  epochs:
  steps: 300
optimizer:
  name: adamw
  rate: 0.01
  betas:
  - 0.9
  - 0.999
  eps: 1e-06
  momentum: 0.95
  newton_steps: 5
  weight_decay: 0.01
  clip: 1.0
  average: 0.0
  freeze: []
  freeze_layers: 0
  layer_decay: 0.282
  head_boost: 1.0
schedule:
  name: linear
  warmup: 30
  decay: 0.7
  most_epochs: 103
batch:
  tokens: 2048
  examples: 16
  accumulate: 1
  max_length: 512
  recompute: false
validation:
  every_steps:
  at_start: false
  most_tokens:
  patience:
checkpoint:
  every_steps:
  every_seconds: 300.0
from: tiny-bert
tasks:
  classify:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: classify
    data:
    - checkpoint/classify.jsonl
    valid: []
    head_dropout: 0.1
  pair:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: classify
    data:
    - checkpoint/pair.jsonl
    valid: []
    head_dropout: 0.1
  similarity:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: similarity
    data:
    - checkpoint/similarity.jsonl
    valid: []
    head_dropout: 0.1
  rank:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: rank
    data:
    - checkpoint/rank.jsonl
    valid: []
    head_dropout: 0.1
  choose:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: choose
    data:
    - checkpoint/choose.jsonl
    valid: []
    head_dropout: 0.1
  answer:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: answer
    data:
    - checkpoint/answer.jsonl
    valid: []
    head_dropout: 0.1
  tag:
    text: []
    label:
    choice: []
    header:
    sheet:
    task: tag
    data:
    - checkpoint/tag.conll
    valid: []
    head_dropout: 0.1
name:
preset: auto
pair_head: san
model:
  dropout:
  attention_dropout:
loss:
  language_model: 0.5
