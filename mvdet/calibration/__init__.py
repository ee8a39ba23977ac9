"""Finding a calibration, and verifying one."""
