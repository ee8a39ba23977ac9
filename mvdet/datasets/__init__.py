"""One reader per data set. Each module's `read` gives a `Scene`; conf/data names them."""
