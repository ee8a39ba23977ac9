"""The semantic paper's two steps: the floor filter, and boxes fitted to masks."""
