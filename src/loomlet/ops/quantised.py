"""A linear layer in eight bits."""


class Quantised:
    pass
