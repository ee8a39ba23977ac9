"""What a model is trained on: examples, their augmentation, and their splits."""
