//! Support for tests that hold xesim to outside references.
