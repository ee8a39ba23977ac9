"""`serve`: a pipeline that runs for months, with its page and its outputs."""
