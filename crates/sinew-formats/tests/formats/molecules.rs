//! Tables of SMILES.

use std::path::Path;

use sinew_storage::ErrorKind;

use super::*;

fn smiles() -> ReadOptions {
    ReadOptions::new().smiles("smiles")
}

fn ids(data: &GraphData) -> Vec<String> {
    data.graph_ids().texts().unwrap().map(Into::into).collect()
}

fn read_one(structure: &str) -> Result<GraphData> {
    Files::new(&[("m.csv", format!("y,smiles\n1,\"{structure}\"\n"))]).read("m.csv", smiles())
}

/// The atoms and the bonds of one molecule, as `record.py` writes them.
fn written(data: &GraphData) -> [String; 2] {
    let features = |table: &Table, row| {
        let columns = table.by_role(Role::Categorical);
        Vec::from_iter(columns.map(|column| column.text(row).unwrap().into_owned())).join(",")
    };
    let atoms = (0..data.num_nodes()).map(|atom| features(data.nodes(), atom));
    let bonds = data.index().edges().enumerate();
    let bonds = bonds.map(|(bond, (a, b))| format!("{a},{b},{}", features(data.edges(), bond)));
    [
        Vec::from_iter(atoms).join(" "),
        Vec::from_iter(bonds).join(" "),
    ]
}

/// `SINEW_RDKIT` may name a larger recording to compare with.
#[test]
fn atoms_bonds_and_refusals_are_those_of_rdkit() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/rdkit/molecules.tsv");
    let path = std::env::var_os("SINEW_RDKIT").map_or(own, PathBuf::from);
    let recording = std::fs::read_to_string(path).unwrap();
    let mut differences = Vec::new();
    for line in recording.lines().skip(1) {
        let cells: Vec<_> = line.split('\t').collect();
        let found = read_one(cells[0]).map(|data| written(&data));
        if found.as_ref().unwrap_or(&Default::default()) != &cells[1..] {
            differences.push(format!("{line}\n  but {found:?}\n"));
        }
    }
    assert!(recording.lines().count() > 50);
    assert!(differences.is_empty(), "{}", differences.concat());
}

#[test]
fn each_row_is_a_graph_with_the_other_columns() {
    let data = read_with(
        "m.csv",
        "Y;SMILES\n1,5; CCO \n2;[Na+].[Cl-]\n;C\n",
        smiles(),
    );
    assert_eq!(ids(&data), ["CCO", "[Na+].[Cl-]", "C"]);
    assert_eq!([data.num_nodes(), data.num_edges()], [6, 2]);
    assert_eq!(data.graph_nodes(1).unwrap(), 3..5);
    assert_eq!(
        data.graphs().column("y").unwrap().numbers().unwrap()[..2],
        [1.5, 2.0]
    );
    assert_eq!(data.smiles().unwrap().name(), "SMILES");
    assert!(!data.is_directed());
}

#[test]
fn without_ids_a_molecule_goes_by_its_name_unless_names_repeat() {
    let ids = |table| ids(&read_with("m.csv", table, smiles()));
    assert_eq!(
        ids("smiles,Compound Name\nCOC,ether\nO,water\n"),
        ["ether", "water"]
    );
    assert_eq!(
        ids("smiles,name\nCOC,ether\nCCOCC,ether\n"),
        ["COC", "CCOCC"]
    );
}

#[test]
fn a_column_named_as_ids_gives_them_unless_it_repeats() {
    let table = "assay_id,name,smiles,mol_id\n7,ether,COC,m1\n7,water,O,m2\n";
    assert_eq!(ids(&read_with("m.csv", table, smiles())), ["m1", "m2"]);
    assert_eq!(
        ids(&read_with("m.csv", table, smiles().id("name"))),
        ["ether", "water"]
    );
    let refusal = Files::new(&[("m.csv", table)]).refusal("m.csv", smiles().id("assay_id"));
    assert!(refusal.contains("repeated"), "{refusal}");
}

#[test]
fn the_first_molecule_is_never_taken_for_a_header() {
    let first = || ReadOptions::new().smiles("1");
    for text in [
        "CCO\nCC#N\n",
        "smiles\nCCO\nCC#N\n",
        "CCO ethanol\nCC#N acetonitrile\n",
    ] {
        for name in ["m.csv", "m.smi"] {
            let data = read_with(name, text, first());
            assert_eq!(ids(&data), ["CCO", "CC#N"], "{name}: {text}");
        }
    }
    let refusal = Files::new(&[("m.csv", "C1CC\nCCO\n")]).refusal("m.csv", first());
    assert!(refusal.contains("C1CC"), "{refusal}");
}

#[test]
fn a_bad_molecule_is_an_error_that_names_its_line_and_the_next_ones() {
    let files = Files::new(&[("m.csv", "smiles,y\nCCO,1\nC1CC,0\nCC,1\n,1\nCC O,0\n")]);
    let error = files.read("m.csv", smiles()).unwrap_err();
    assert_eq!(error.line(), Some(3));
    let message = error.message();
    assert!(
        message.contains("\"C1CC\"") && message.contains("more on line 5, line 6"),
        "{message}"
    );
}

#[test]
fn hydrogens_that_a_metal_has_no_room_for_are_left_out_with_a_warning() {
    let mended = read_one("O[AlH3](O)O").unwrap();
    assert_eq!(written(&mended), written(&read_one("O[Al](O)O").unwrap()));
    assert!(mended.warnings()[0].contains("line 2"));
    assert!(read_one("[AlH3]").unwrap().warnings().is_empty());
    assert!(read_one("O[CH3](O)O").is_err());
}

#[test]
fn an_extension_is_passed_over_unless_it_changes_a_feature() {
    let plain = written(&read_one("C[C@H](N)O").unwrap());
    assert_eq!(written(&read_one("C[C@H](N)O |&1:1|").unwrap()), plain);
    assert!(read_one("CC |^1:0|").is_err());
}

#[test]
fn length_nesting_and_rings_have_limits() {
    let nested = |levels| "C(".repeat(levels) + "C" + &")".repeat(levels);
    let within = ["C".repeat(4096), nested(128), "C1CC1".repeat(256)];
    let past = ["C".repeat(4097), nested(129), "C1CC1".repeat(257)];
    for (within, past) in within.iter().zip(&past) {
        read_one(within).unwrap();
        assert_eq!(read_one(past).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn saved_molecules_are_read_with_the_same_options() {
    let files = Files::new(&[("m.csv", "smiles\nCCO\nCN\n")]);
    sinew_io::save(
        files.path("m.sinew"),
        &files.read("m.csv", smiles()).unwrap(),
    )
    .unwrap();
    for options in [smiles(), ReadOptions::new()] {
        assert_eq!(
            files
                .read("m.sinew", options)
                .unwrap()
                .smiles()
                .unwrap()
                .num_rows(),
            2
        );
    }
}
