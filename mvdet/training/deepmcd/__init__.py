"""What only DeepMCD has: the monocular stage, the studies, and stand-ins for its data sets."""
