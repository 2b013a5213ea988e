//! Which columns are chosen, and when the user is asked.

use sinew_storage::Remedy;

use super::*;

/// The ends as `a,b`, or the readings of a split as `a,b|c,d`. A header of digits is none.
fn ends(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    let names: Vec<_> = header.split(',').collect();
    let table = EdgeTable {
        names: &names,
        has_header: !header.starts_with("1,2"),
        rows,
        cell: &|at, column| row(at).split(',').nth(column).unwrap().to_owned().into(),
    };
    match table.find_ends(&GraphOptions::default()) {
        Ok(ends) => ends.map(|at| names[at]).join(","),
        Err(error) => error
            .remedies()
            .iter()
            .filter_map(Remedy::value)
            .collect::<Vec<_>>()
            .join("|"),
    }
}

#[test]
fn row_numbers_and_attributes_are_no_ends() {
    let counted = |at| format!("{at},{},{},1.5", at * 7 % 30, at * 11 % 30);
    assert_eq!(ends(",who,whom,x", 90, counted), "who,whom");
    assert_eq!(ends("Index,who,whom,x", 90, counted), "who,whom");
    assert_eq!(ends("call,caller,callee,x", 90, counted), "caller,callee");
    assert_eq!(
        ends("when,how,who,whom", 9, |at| format!(
            "2020-01-1{at},0.{at}5,{at},3"
        )),
        "who,whom"
    );
    assert_eq!(
        ends("actor,role,film", 3, |at| format!("a{at},lead,f{at}")),
        "actor,film"
    );
}

#[test]
fn columns_before_two_that_are_numbered_alike_are_no_sure_ends() {
    let after = |front: fn(usize) -> String| {
        move |at| format!("{},{},{}", front(at), at * 7 % 31, at * 11 % 30)
    };
    assert_eq!(
        ends("id,wer,wen", 90, after(|at| at.to_string())),
        "wer,wen"
    );
    assert_eq!(ends("1,2,3", 90, after(|at| format!("T{at}"))), "1,2|2,3");
    assert_eq!(
        ends("jahr,wer,wen", 90, after(|at| format!("202{}", at % 4))),
        "jahr,wer|wer,wen"
    );
    assert_eq!(
        ends(
            "kanal,ort,wer,wen",
            90,
            after(|at| format!("k{},o{}", at % 2, at % 3))
        ),
        "kanal,ort|wer,wen"
    );
}

#[test]
fn names_put_the_source_first_wherever_it_stands() {
    assert_eq!(ends("to,from", 1, |_| "a,b".into()), "from,to");
    assert_eq!(
        ends("net,site,source,target", 1, |_| "n,s,a,b".into()),
        "source,target"
    );
    assert_eq!(
        ends("drug,target,source", 9, |at| format!(
            "d{},t{at},db",
            at / 2
        )),
        "drug,target"
    );
}

#[test]
fn a_relation_may_stand_between_the_ends() {
    assert_eq!(
        ends("1,2,3", 40, |at| format!(
            "n{},r{},n{}",
            at % 13,
            at % 2,
            at % 11
        )),
        "1,3"
    );
    assert_eq!(
        ends("1,2,3", 90, |at| format!(
            "{},r{},{}",
            at % 43,
            at % 2,
            at % 41
        )),
        "1,3"
    );
}

#[test]
fn ordinary_tables_keep_their_first_two_columns() {
    assert_eq!(
        ends("1,2,3", 90, |at| format!("{at},{},{}", at + 1, at % 5)),
        "1,2"
    );
    assert_eq!(
        ends("1,2,3,4", 90, |at| format!(
            "{},{},{},{}",
            at % 30,
            100 + at,
            at % 5,
            at % 4
        )),
        "1,2"
    );
    assert_eq!(
        ends("user,item,home,site", 20, |at| format!(
            "u{},i{at},c{},c{}",
            at / 2,
            at % 3,
            at % 4
        )),
        "user,item"
    );
    assert_eq!(
        ends("wer,wen,start,end", 20, |at| format!(
            "n{},n{},1,2",
            at % 7,
            at % 5
        )),
        "wer,wen"
    );
}

#[test]
fn split_evidence_names_both_readings() {
    assert_eq!(
        ends("sale,who,what", 30, |at| format!(
            "{at},c{},p{}",
            at % 7,
            at % 5
        )),
        "sale,who|who,what"
    );
    assert_eq!(
        ends("1,2,3", 45, |at| format!(
            "{at},{},{}",
            at * 7 % 30,
            at * 11 % 30
        )),
        "1,2|2,3"
    );
    assert_eq!(
        ends("1,2,3", 90, |at| format!(
            "{},{},{}",
            at % 43,
            at % 3,
            at % 41
        )),
        "1,2|1,3"
    );
    assert_eq!(
        ends("payer,payee,src,dst", 1, |_| "a,b,c,d".into()),
        "payer,payee|src,dst"
    );
    assert_eq!(
        ends("net,site,from,to", 9, |at| format!("n,s,{at},3")),
        "net,site|from,to"
    );
}
