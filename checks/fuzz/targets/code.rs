#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| synth_fuzz::code(bytes));
