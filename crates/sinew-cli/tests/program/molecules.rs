//! From a table of SMILES to predictions.

use serde_json::json;

use crate::fixtures::table;
use crate::sandbox::{Sandbox, assert_has, assert_holds, test_score};

const TRAIN: &str = "train m.csv --smiles structure --effort quick --hidden 16 --no-baselines";

fn structure(at: usize) -> String {
    let end = ["O", "N", "=O", "Cl"][at % 4];
    format!("{}C{end}", "C".repeat(at / 4))
}

/// Chains that differ in length and in their end. `warm` follows from the column `heat` alone.
fn sandbox() -> Sandbox {
    let row = |at: usize| {
        let heat = at * 7 % 11;
        let has_oxygen = at.is_multiple_of(2);
        format!("{},{has_oxygen},{heat},{}", structure(at), heat > 5)
    };
    Sandbox::with(&[("m.csv", &table("structure,oxygen,heat,warm", 80, row))])
}

#[test]
fn a_model_learns_from_atoms_and_remembers_its_column() {
    let sandbox = sandbox();
    let trained = sandbox.json(&format!("{TRAIN} --label oxygen --epochs 40 -o m.sinew"));
    assert_has(&trained, json!({ "level": "graph" }));
    assert!(test_score(&trained, "roc_auc") > 0.9, "{trained}");
    let scored = sandbox.json("eval m.sinew m.csv --part test");
    assert_eq!(scored["metrics"], trained["splits"]["test"]["metrics"]);

    sandbox.write("one.csv", "name,Structure\npropanol,CCCO\n");
    let predicted = sandbox.ok("predict m.sinew one.csv");
    assert_eq!(predicted.rows()[1][..2], ["propanol", "true"]);
    assert_eq!(
        sandbox.ok("predict m.sinew one.csv --id structure").rows()[1][0],
        "CCCO"
    );
    sandbox.write("other.csv", "mol\nCCCO\n");
    sandbox.fails(
        "predict m.sinew other.csv",
        1,
        &["--smiles", "\"structure\"", "mol"],
    );
    assert_eq!(
        sandbox.ok("predict m.sinew other.csv --smiles mol").stdout,
        predicted.stdout.replace("propanol", "CCCO")
    );

    sandbox.write("ids.txt", "CCN\nCO\n");
    let listed = sandbox.ok("predict m.sinew m.csv --only ids.txt");
    assert_eq!(
        Vec::from_iter(listed.rows().iter().map(|row| row[0])),
        ["id", "CCN", "CO"]
    );
}

#[test]
fn other_columns_are_features_beside_the_atoms_own() {
    let sandbox = sandbox();
    let line = format!("{TRAIN} --label warm --numeric heat --epochs 40 -o m.sinew");
    assert!(test_score(&sandbox.json(&line), "roc_auc") > 0.9);
    assert_holds(
        &sandbox.ok("info m.sinew").stdout,
        &["atomic_number", "on graphs, heat"],
    );
    sandbox.write("new.csv", "structure\nCCO\n");
    sandbox.fails("predict m.sinew new.csv", 1, &["every feature", "\"heat\""]);
    sandbox.fails(
        &format!("{TRAIN} --label heat --numeric 3"),
        1,
        &["is the label"],
    );
}

#[test]
fn the_rows_of_one_molecule_are_in_one_part() {
    let row = |at: usize| format!("{},{}.5", structure(at % 20), at * at % 13);
    let sandbox = Sandbox::with(&[("m.csv", &table("structure,y", 140, row))]);
    let trained = sandbox.json(&format!("{TRAIN} --label y --epochs 1 -o m.sinew"));
    // `eval` finds a row's part by its SMILES, so a molecule in two parts would be missing from the later one.
    let scored = sandbox.json("eval m.sinew m.csv --part test");
    assert_has(
        &scored,
        json!({ "count": 28, "metrics": trained["splits"]["test"]["metrics"] }),
    );
}

#[test]
fn the_spellings_of_one_molecule_are_in_one_part() {
    // Ten molecules, each in seven spellings. Whole molecules give each part a multiple of seven rows.
    let row = |at: usize| {
        let chain = "C".repeat(1 + at % 10);
        let spellings = [
            format!("{chain}c1ccccc1O"),
            format!("{chain}C1=CC=CC=C1O"),
            format!("Oc1ccccc1{chain}"),
            format!("[OH]c1ccccc1{chain}"),
            format!("c1ccc(O)c({chain})c1"),
            format!("C1=CC({chain})=C(O)C=C1"),
            format!("c1(O)c({chain})cccc1"),
        ];
        format!("{},{}.5", spellings[at / 10], at % 10)
    };
    let sandbox = Sandbox::with(&[("m.csv", &table("structure,y", 70, row))]);
    sandbox.ok(&format!("{TRAIN} --label y --epochs 1 -o m.sinew"));
    let rows_in = |file: &str, part: &str| {
        let scored = sandbox.run(&format!("eval m.sinew {file} --part {part} --json"));
        scored.json()["count"].as_u64().unwrap_or(0)
    };
    assert_eq!(rows_in("m.csv", "test"), 14);
    for molecule in 0..10 {
        let own = table("structure,y", 7, |spelling| row(10 * spelling + molecule));
        sandbox.write("one.csv", &own);
        let mut counts = ["train", "valid", "test"].map(|part| rows_in("one.csv", part));
        counts.sort_unstable();
        assert_eq!(counts, [0, 0, 7], "molecule {molecule}");
    }
}

#[test]
fn a_bad_molecule_names_its_file_and_line() {
    let sandbox = Sandbox::with(&[("m.csv", "structure,y\nCCO,1\nC(C)(C)(C)(C)C,0\n")]);
    let failure = sandbox.run(&format!("{TRAIN} --label y --json")).json();
    assert_has(
        &failure["error"],
        json!({ "kind": "format", "file": "m.csv", "line": 3 }),
    );
}

#[test]
fn a_table_of_molecules_is_not_taken_for_edges() {
    let sandbox = Sandbox::with(&[
        (
            "m.csv",
            "name,Canonical SMILES,y\nethanol,CCO,1\nethane,CC,0\n",
        ),
        ("reactions.csv", "source,target,smiles\na,b,CCO\nb,c,CC\n"),
    ]);
    sandbox.fails(
        "train m.csv --label y",
        1,
        &["--smiles", "Canonical SMILES", "--ends"],
    );
    assert_has(
        &sandbox.json("info m.csv --ends 1,2"),
        json!({ "edges": 2 }),
    );
    assert_has(&sandbox.json("info reactions.csv"), json!({ "edges": 2 }));
}

/// It has two labels, a column of the molecules as a feature, and all three poolings.
#[test]
fn a_stored_model_of_molecules_predicts_as_it_did() {
    let sandbox = Sandbox::with(&[("new.csv", "structure,heat\nCCCO,2\nC/C=C/CN,9\n")]);
    sandbox.write(
        "m.sinew",
        include_bytes!("../../../../tests/stored/model-smiles-labels.sinew"),
    );
    let predicted = sandbox.ok("predict m.sinew new.csv");
    let recorded = [[0.520_495_95, 0.278_053_88], [0.446_953_92, 0.754_786_55]];
    for (row, recorded) in [1, 2]
        .map(|row| predicted.rows()[row].clone())
        .iter()
        .zip(recorded)
    {
        for (cell, recorded) in [row[4], row[6]].into_iter().zip(recorded) {
            assert!(
                (cell.parse::<f64>().unwrap() - recorded).abs() < 1e-5,
                "{row:?}"
            );
        }
    }
}
