//! CSV as people save it reads as the clean file does, or is refused with its cause.

use synth_isa::{Error, Source};
use synth_reports::{Sheet, SheetWriter, Table};

const CLEAN: &str = "id,before,live_out\na,\"mov r0, r1; not r0\",r0\nb,,\n";

fn read(bytes: &[u8]) -> Result<Sheet, Error> {
    Sheet::read(&Source::read("t.csv".into(), bytes)?, &["id", "before"])
}

fn cells(bytes: &[u8]) -> Result<Vec<[String; 3]>, String> {
    let sheet = read(bytes).map_err(|error| error.brief())?;
    let rows = sheet.rows().map(|row| {
        row.check_shape().map_err(|error| error.brief())?;
        Ok(["id", "before", "live_out"].map(|column| row.cell(column).to_owned()))
    });
    rows.collect()
}

#[test]
fn every_way_of_saving_reads_the_same() {
    let expected = [["a", "mov r0, r1; not r0", "r0"], ["b", "", ""]];
    let separated = |by: &str| CLEAN.replace(',', by).replace(&format!("r0{by} "), "r0, ");
    let texts = [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n,,,\n\n"),
        CLEAN.replace("id,before,live_out", " ID , Before ,Live-out"),
        CLEAN.replace("b,,", "id,before,live_out\nb,"),
        format!("Cases, by id\n\nbefore\n{CLEAN}"),
        format!("sep=;\n{}", separated(";")),
        separated("\t"),
        separated("|"),
        "live out,note,before,id\nr0,\"two\nlines\",\"mov r0, r1; not r0\",a\n,,,b".into(),
    ];
    for text in texts {
        let marked = format!("\u{feff}{text}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        for bytes in [
            text.clone().into_bytes(),
            marked.clone().into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(cells(&bytes).unwrap(), expected, "{text:?}");
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused() {
    for (bytes, expected) in [
        (&b""[..], "t.csv has no header with the column `id`, `before`"),
        (
            b"id;befor\na;b\n",
            "t.csv has no header with the column `before`; did you mean `before` by `befor`?",
        ),
        (b"id,before,Before\n", "t.csv has two columns named `before`"),
        (
            b"id,before\n\na,mov r0, r1\n",
            "t.csv, line 3: the row has more cells than the header; put code in quotes",
        ),
        (b"id,before\na,x\nb\n", "t.csv, line 3: the row ends before `before`"),
        (b"id,before,note\na,x,\"open\nb,y,\n", "t.csv, line 2: a quote is never closed"),
        (b"id,before,\"note\na,x,\n", "t.csv: a quote is never closed"),
        (b"id,before\ncaf\xe9,x\n", "cannot read t.csv: line 2 is not UTF-8 text"),
    ] {
        assert_eq!(cells(bytes).unwrap_err(), expected);
    }
}

#[test]
fn a_header_stands_under_at_most_twenty_rows() {
    let under = |rows| read(format!("{}{CLEAN}", "title\n".repeat(rows)).as_bytes());
    assert_eq!(under(20).unwrap().rows().len(), 2);
    assert_eq!(
        under(21).unwrap_err().brief(),
        "t.csv has no header with the column `id`, `before`"
    );
}

#[test]
fn rows_know_their_lines() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "title\nid,before\n\na,\"x\ny\"\n,\nb,z".replace('\n', end);
        let places: Vec<String> =
            read(text.as_bytes()).unwrap().rows().map(|row| row.place()).collect();
        assert_eq!(places, ["t.csv, line 4", "t.csv, line 7"], "{end:?}");
    }
}

#[test]
fn no_cell_is_written_as_a_formula_and_each_reads_back() {
    for (cell, written) in [
        ("=1+1", "'=1+1"),
        ("@x", "'@x"),
        ("+x", "'+x"),
        ("-K", "'-K"),
        ("-12", "-12"),
        ("x=1", "x=1"),
        ("'x", "'x"),
        ("'=x", "''=x"),
        ("a, \"b\"", "\"a, \"\"b\"\"\""),
    ] {
        let mut bytes = Vec::new();
        SheetWriter::new(&mut bytes, &["id", "before"]).unwrap().row(&["a", cell]).unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes), format!("id,before\na,{written}\n"));
        assert_eq!(cells(&bytes).unwrap(), [["a", cell, ""]]);
    }
}

#[test]
fn a_mistyped_column_is_noticed() {
    let sheet = read(b"id,before,liveout,asume,kind,isa,isas\n").unwrap();
    assert_eq!(
        sheet.mistyped(&["isa", "live_out", "assume", "after"]),
        [
            "t.csv has the column `liveout`; did you mean `live_out`?",
            "t.csv has the column `asume`; did you mean `assume`?"
        ]
    );
    let table = |rest| Table::read(&Source::new("t.csv", format!("pattern,replacement,{rest}")));
    assert!(table("desc,read,comment").is_ok());
    assert_eq!(
        table("conditon").unwrap_err().brief(),
        "t.csv has the column `conditon`; did you mean `condition`?"
    );
}

#[test]
fn a_sheet_that_is_too_large_is_refused() {
    let refusal = |rows: String| read(format!("id,before\n{rows}").as_bytes()).unwrap_err().brief();
    assert_eq!(refusal(",".repeat((8 << 20) + 1)), "t.csv has a line of over 8 MiB");
    assert_eq!(
        refusal("a\n".repeat(5_000_001)),
        "t.csv has more than 5000000 rows or 50000000 cells"
    );
}

#[test]
fn an_error_in_a_row_spans_the_row() {
    let error = read(b"id,before\r\n\r\na,b\r\nc,d").unwrap().row(0).fault("no good");
    let span = error.span().unwrap();
    assert_eq!((&*span.source, span.line, span.bytes.clone()), ("t.csv", 3, 13..16));
}
