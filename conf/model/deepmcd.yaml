# The paper's model is the default: see mvdet/models/spec.py.
