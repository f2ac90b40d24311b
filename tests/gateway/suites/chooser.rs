//! Tests of chooser.
