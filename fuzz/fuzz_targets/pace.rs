#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok((vertices, edges)) = rcinfer::testing::parse_graph(text, "fuzz") {
        assert!(edges.items().iter().all(|&end| (end as usize) < vertices));
    }
});
