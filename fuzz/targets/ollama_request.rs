#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| toolsieve_fuzz::request("ollama", data));
