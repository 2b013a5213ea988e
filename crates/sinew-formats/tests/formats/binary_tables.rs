//! Parquet, Arrow and Excel.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::types::{Float32Type, Int8Type, Int32Type};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, DictionaryArray, Float32Array,
    Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
    TimestampMillisecondArray, UInt64Array,
};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sinew_formats::read_table;
use sinew_storage::ErrorKind;

use super::*;

pub fn parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Compressed with LZ4, as pandas writes it.
pub fn feather(batch: &RecordBatch) -> Vec<u8> {
    let options = IpcWriteOptions::default()
        .try_with_compression(Some(arrow_ipc::CompressionType::LZ4_FRAME));
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options.unwrap()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// The XML of one cell. `@` and a number is a date, by its serial number.
fn excel_cell(place: &str, cell: &str) -> String {
    match cell.strip_prefix('@') {
        _ if cell.is_empty() => String::new(),
        Some(serial) => format!(r#"<c r="{place}" s="1"><v>{serial}</v></c>"#),
        None if cell.parse::<f64>().is_ok() => format!(r#"<c r="{place}"><v>{cell}</v></c>"#),
        None => format!(r#"<c r="{place}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
    }
}

/// The XML of rows that start at A1.
pub fn excel_rows<C: AsRef<str>>(rows: &[Vec<C>]) -> String {
    let row = |(cells, line): (&Vec<C>, usize)| {
        let cells = cells
            .iter()
            .zip('A'..)
            .map(|(cell, column)| excel_cell(&format!("{column}{line}"), cell.as_ref()));
        format!(r#"<row r="{line}">{}</row>"#, cells.collect::<String>())
    };
    rows.iter().zip(1..).map(row).collect()
}

/// A workbook of named sheets, each given as the XML of its rows.
pub fn workbook(sheets: &[(&str, String)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        let options = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, options).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let mut names = String::new();
    let mut links = String::new();
    for ((name, rows), at) in sheets.iter().zip(1..) {
        names += &format!(r#"<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>"#);
        links += &format!(
            r#"<Relationship Id="r{at}" Type="{KINDS}/worksheet" Target="worksheets/s{at}.xml"/>"#
        );
        add(
            &format!("xl/worksheets/s{at}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    add(
        "_rels/.rels",
        format!(
            r#"<Relationships><Relationship Id="r" Type="{KINDS}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
        ),
    );
    add(
        "xl/workbook.xml",
        format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{names}</sheets></workbook>"#),
    );
    add(
        "xl/_rels/workbook.xml.rels",
        format!("<Relationships>{links}</Relationships>"),
    );
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#
            .into(),
    );
    archive.finish().unwrap().into_inner()
}

fn sheet(text: &str) -> String {
    excel_rows(
        &text
            .lines()
            .map(|line| line.split(',').collect())
            .collect::<Vec<Vec<_>>>(),
    )
}

fn every_type() -> RecordBatch {
    let vectors = [[0.5, 1.0], [2.0, 3.0]].map(|row| Some(row.map(Some)));
    let nested = StructArray::try_from(vec![(
        "x",
        Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef,
    )]);
    let columns: [(_, ArrayRef); 11] = [
        ("id", Arc::new(Int64Array::from(vec![Some(i64::MAX), None]))),
        ("hash", Arc::new(UInt64Array::from(vec![u64::MAX, 0]))),
        ("share", Arc::new(Float32Array::from(vec![Some(0.1), None]))),
        (
            "price",
            Arc::new(
                Decimal128Array::from(vec![1084, 968_000])
                    .with_precision_and_scale(9, 3)
                    .unwrap(),
            ),
        ),
        (
            "plan",
            Arc::new(DictionaryArray::<Int8Type>::from_iter([None, Some("pro")])),
        ),
        ("paid", Arc::new(BooleanArray::from(vec![true, false]))),
        ("day", Arc::new(Date32Array::from(vec![31, -1]))),
        (
            "time",
            Arc::new(TimestampMillisecondArray::from(vec![21_600_000, 0]).with_timezone("+02:00")),
        ),
        (
            "vector",
            Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(vectors)),
        ),
        (
            "words",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([
                Some(vec![Some(4), Some(2)]),
                None,
            ])),
        ),
        ("nested", Arc::new(nested.unwrap())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn every_type_of_column_reads_alike_from_parquet_and_arrow() {
    let batch = every_type();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    stream.write(&batch).unwrap();
    let codecs = [
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::GZIP(Default::default()),
        Compression::LZ4_RAW,
    ];
    let arrows = [
        ("t.feather", feather(&batch)),
        ("t.arrow", stream.into_inner().unwrap()),
    ];
    for (name, bytes) in codecs
        .map(|codec| ("t.parquet", parquet(&batch, codec)))
        .into_iter()
        .chain(arrows)
    {
        let table =
            read_table(Files::new(&[(name, bytes)]).path(name), &ReadOptions::new()).unwrap();
        let quantities = |name| table.column(name).unwrap().quantities().unwrap();
        assert_eq!(texts(&table, "id"), ["9223372036854775807", ""]);
        assert_eq!(texts(&table, "hash"), ["18446744073709551615", "0"]);
        assert_eq!(
            [
                texts(&table, "share"),
                texts(&table, "plan"),
                texts(&table, "words")
            ],
            [["0.1", ""], ["", "pro"], ["[4, 2]", ""]]
        );
        assert_eq!(
            ["price", "paid", "day", "time"].map(quantities),
            [[1.084, 968.0], [1.0, 0.0], [31.0, -1.0], [0.25, 0.0]]
        );
        assert_eq!(entries(&table, "vector")[1], [(0, 2.0), (1, 3.0)]);
        assert_mentions(&table.warnings().concat(), &["left out", "nested"]);
    }
}

#[test]
fn ids_that_floats_have_rounded_are_refused() {
    let ends = |source: ArrayRef| {
        let batch = RecordBatch::try_from_iter([
            ("a", source),
            ("b", Arc::new(StringArray::from(vec!["x"]))),
        ]);
        parquet(&batch.unwrap(), Compression::UNCOMPRESSED)
    };
    assert_eq!(
        edges(&read(
            "e.parquet",
            ends(Arc::new(Int64Array::from(vec![(1 << 53) + 1])))
        )),
        "9007199254740993>x"
    );
    assert_eq!(
        edges(&read(
            "e.parquet",
            ends(Arc::new(Float64Array::from(vec![7.0])))
        )),
        "7>x"
    );
    assert_mentions(
        &refusal("e.parquet", ends(Arc::new(Float64Array::from(vec![1e17])))),
        &["row 1", "lost"],
    );
    assert_mentions(
        &refusal(
            "e.xlsx",
            workbook(&[("s", sheet("from,to\n123456789012345678,x"))]),
        ),
        &["line 2", "lost"],
    );
}

#[test]
fn a_workbook_gives_its_only_sheet_or_the_one_that_is_named() {
    let calls = sheet("Calls\n\n,from,to,fee,day\n,a,b,1.084,@25600\n,b,c,968,@25569.5");
    let files = Files::new(&[
        (
            "one.xlsx",
            workbook(&[("Empty", String::new()), ("Calls", calls.clone())]),
        ),
        (
            "two.xlsx",
            workbook(&[("Nodes", sheet("id\nc\nb\na\nd")), ("Calls", calls)]),
        ),
    ]);
    let data = files.read("one.xlsx", ReadOptions::new()).unwrap();
    assert_eq!(
        (edges(&data), numbers(data.edges(), "fee")),
        ("a>b b>c".into(), vec![1.084, 968.0])
    );
    assert_eq!(
        data.edges().column("day").unwrap().quantities().unwrap(),
        [31.0, 0.5]
    );

    let options = ReadOptions::new().nodes(files.path("two.xlsx"));
    assert_mentions(
        &files.refusal("two.xlsx", options.clone()),
        &["\"Nodes\" and \"Calls\"", "edge_sheet"],
    );
    assert_eq!(
        files
            .read("two.xlsx", options.edge_sheet("calls"))
            .unwrap()
            .num_nodes(),
        4
    );
}

#[test]
fn a_worksheet_of_far_flung_cells_is_refused_before_it_fills_memory() {
    let rows = (1..2000).map(|line| {
        format!(
            r#"<row r="{line}">{}</row>"#,
            excel_cell(&format!("XFD{line}"), "1")
        )
    });
    let files = Files::new(&[("e.xlsx", workbook(&[("s", rows.collect())]))]);
    assert_eq!(
        files.read("e.xlsx", ReadOptions::new()).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn a_long_text_that_many_rows_share_is_refused_before_it_fills_memory() {
    let keys = vec![0; 100_000];
    let text = Arc::new(StringArray::from(vec!["x".repeat(100_000)]));
    let shared = DictionaryArray::<Int8Type>::new(keys.into(), text);
    let batch = RecordBatch::try_from_iter([("a", Arc::new(shared) as ArrayRef)]).unwrap();
    let files = Files::new(&[("n.feather", feather(&batch))]);
    let error = read_table(files.path("n.feather"), &ReadOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn a_compressed_buffer_is_refused_by_the_size_that_it_declares() {
    let zeros = Arc::new(Int64Array::from(vec![0; 1234])) as ArrayRef;
    let mut file = feather(&RecordBatch::try_from_iter([("a", zeros)]).unwrap());
    let size = memchr::memmem::find(&file, &(1234u64 * 8).to_le_bytes()).unwrap();
    file[size..size + 8].copy_from_slice(&(1u64 << 32).to_le_bytes());
    let files = Files::new(&[("n.feather", file)]);
    let error = read_table(files.path("n.feather"), &ReadOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn a_workbook_of_too_many_sheets_is_refused_before_any_is_read() {
    let names = Vec::from_iter((0..501).map(|at| format!("s{at}")));
    let sheets = Vec::from_iter(names.iter().map(|name| (&**name, "<broken".to_owned())));
    assert_mentions(&refusal("e.xlsx", workbook(&sheets)), &["501 tables"]);
}

#[test]
fn mutated_binary_tables_never_panic() {
    let batch = every_type().project(&[1, 3, 4, 7, 8, 9]).unwrap();
    let files = [
        ("e.parquet", parquet(&batch, Compression::SNAPPY)),
        ("e.feather", feather(&batch)),
        (
            "e.xlsx",
            workbook(&[("s", sheet("from,to,day\n1,b,@25600"))]),
        ),
    ];
    for file in files {
        mutations::check_reader(file.0, &[file], |_| ReadOptions::new().ends("1", "2"));
    }
}
