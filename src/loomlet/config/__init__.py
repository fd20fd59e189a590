"""The schemas of models and recipes. Nothing here imports PyTorch."""
