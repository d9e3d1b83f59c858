"""Which job is next. State machines only: no MPI, no clock and no I/O."""
