# The small Transformer of naokishibuya/simple_transformer, on the same data.
extends: multi30k
preset: classic
budget:
  epochs: 20
