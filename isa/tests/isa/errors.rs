//! A program can ask an error for its kind and its span.

use synth_isa::{ErrorKind, MAX_INSTRUCTIONS, Source, Span};

use crate::fixture::{parse, risc};

#[test]
fn each_fault_in_a_text_has_its_span() {
    let error = parse(&risc(8), "not r0, r0\nfrob r0\n\nblah").unwrap_err();
    let span = |line, bytes| Span { source: "code".into(), line, bytes };
    let (first, second) = (span(2, 11..15), span(4, 20..24));
    assert_eq!((error.kind(), error.span()), (ErrorKind::Input, Some(&first)));
    assert_eq!(Vec::from_iter(error.faults().flat_map(|fault| fault.1)), [&first, &second]);
}

#[test]
fn limits_and_missing_files_are_told_from_bad_input() {
    let error = parse(&risc(8), &"not r0, r0\n".repeat(MAX_INSTRUCTIONS + 1)).unwrap_err();
    assert_eq!(
        (error.kind(), error.span().unwrap().line),
        (ErrorKind::Limit, MAX_INSTRUCTIONS + 1)
    );
    let error = Source::open("no/such/file".as_ref()).unwrap_err();
    assert_eq!((error.kind(), error.span()), (ErrorKind::Io, None));
}
