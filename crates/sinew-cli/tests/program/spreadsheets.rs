//! Tables as spreadsheets and Windows save them give the same model and predictions as clean ones.

use crate::fixtures::{QUICK, USERS, users};
use crate::sandbox::Sandbox;

fn predictions(sandbox: &Sandbox) -> String {
    let roles = "--ends from,to --id user --label churned --numeric age,spend --categorical plan";
    sandbox.ok(&format!("train {USERS} {roles} {QUICK} -o m"));
    sandbox.ok(&format!("predict m {USERS}")).stdout
}

#[track_caller]
fn assert_same<B: AsRef<[u8]>>(save: impl Fn(String) -> B) {
    let sandbox = users();
    let clean = predictions(&sandbox);
    for name in ["edges.csv", "users.csv"] {
        sandbox.write(name, save(sandbox.read(name)));
    }
    assert_eq!(predictions(&sandbox), clean);
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    assert_same(|text| format!("\u{feff}{text}"));
}

#[test]
fn utf_16_changes_nothing() {
    assert_same(|text| {
        let text = format!("\u{feff}{}", text.replace(',', "\t"));
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    });
}

#[test]
fn crlf_changes_nothing() {
    assert_same(|text| text.replace('\n', "\r\n"));
}

#[test]
fn semicolons_with_decimal_commas_change_nothing() {
    assert_same(|text| text.replace(',', ";").replace('.', ","));
}

#[test]
fn spaces_around_cells_change_nothing() {
    assert_same(|text| text.replace(',', " , ").replace('\n', " \n"));
}

#[test]
fn headers_in_another_letter_case_change_nothing() {
    assert_same(|text| {
        let (header, rows) = text.split_once('\n').unwrap();
        format!("{}\n{rows}", header.to_uppercase())
    });
}

#[test]
fn empty_rows_change_nothing() {
    assert_same(|text| format!("\n{}", text.replace('\n', "\n,\n\n")));
}

#[test]
fn a_title_above_the_header_changes_nothing() {
    assert_same(|text| format!("Export of March\n\n{text}"));
}

#[test]
fn an_ambiguous_decimal_mark_names_the_flag_that_settles_it() {
    let sandbox = Sandbox::with(&[("e.csv", "x,y,w\na,b,\"1,234\"\n")]);
    sandbox.fails(
        "convert e.csv --weight w -o out.csv",
        1,
        &["e.csv, line 2", "1,234", "--decimal"],
    );
    for (mark, least) in [("comma", 1.234), ("point", 1234.0)] {
        let info = sandbox.json(&format!("info e.csv --weight w --decimal {mark}"));
        assert_eq!(crate::sandbox::column(&info, "w")["range"][0], least);
    }
}
