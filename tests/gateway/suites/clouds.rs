//! Bedrock, Vertex and Ollama, upstreams by model, and settings that change while the gateway runs.

mod bedrock;
mod ollama;
mod reload;
mod routes;
mod signing;
