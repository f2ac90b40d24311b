//! What the usage log says was saved.
