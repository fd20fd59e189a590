"""Fine-tuning a single stack: its data, its backbone and heads, its settings, and its report."""
