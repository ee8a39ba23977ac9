"""Running a network: from pictures to a map of logits, on the hardware at hand."""
