"""One file format a module. Readers turn files into the types of `mvdet.geometry`."""
