"""Training of the HTML block classifier."""
