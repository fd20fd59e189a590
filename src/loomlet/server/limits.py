"""What one request, and all of them together, may ask for."""

MOST_BYTES = 1 << 20  # in a body; 413 beyond
MOST_TOKENS = 32_768  # in a request's texts; 400 beyond
MOST_TEXTS = 2048  # in a request; 400 beyond
MOST_COMPLETIONS = 64  # prompts times n; 400 beyond
MOST_FIELDS = 100  # in a form; 400 beyond
LONGEST_QUESTION = 1000  # characters; 400 beyond
MOST_REQUESTS = 256  # in hand at once; 429 beyond
BODY_SECONDS = 30  # for a body to arrive; 408 beyond
