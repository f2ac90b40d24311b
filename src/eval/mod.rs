//! Measures the router on labelled cases.
