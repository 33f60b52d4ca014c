//! The Blurt protocol, with no I/O.
