//! DGL's files and typed folders in the program.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, assert_holds};

pub const SHOP: &[u8] = include_bytes!("../../../../tests/dgl/shop-coo.bin");
const PLAIN: &[u8] = include_bytes!("../../../../tests/dgl/plain.bin");

#[test]
fn info_lists_the_node_types_and_relations() {
    let sandbox = Sandbox::new();
    sandbox.write("shop.bin", SHOP);
    assert_holds(
        &sandbox.ok("info shop.bin").stdout,
        &[
            "3 node types, 3 relations",
            "user:buys:item",
            "feat[4] (numeric)",
        ],
    );
    let info = sandbox.json("info shop.bin");
    assert_has(&info["node_types"][2], json!({"name": "user", "nodes": 4}));
    assert_has(
        &info["relations"][1],
        json!({"source": "user", "name": "buys", "destination": "item", "edges": 5}),
    );
    sandbox.fails("info shop.bin --weight rating", 1, &["--weight", "typed"]);
}

#[test]
fn the_other_commands_refuse_a_typed_file_and_name_its_types() {
    let sandbox = Sandbox::new();
    sandbox.write("shop.bin", SHOP);
    for line in ["train shop.bin", "convert shop.bin -o shop.csv"] {
        sandbox.fails(line, 1, &["shop.bin", "3 node types", "\"user\""]);
    }
    assert!(!sandbox.path("shop.csv").exists());
}

#[test]
fn a_dgl_file_of_one_type_trains_converts_and_predicts() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.bin", PLAIN);
    sandbox.ok("train plain.bin --epochs 2 --runs 1 -o model");
    sandbox.ok("convert plain.bin -o plain.sinew");
    let predictions = sandbox.ok("predict model plain.bin");
    assert_eq!(predictions.rows().len(), 1 + 60);
    assert_eq!(
        sandbox.ok("predict model plain.sinew").stdout,
        predictions.stdout
    );
    sandbox.fails(
        "predict model plain.bin -o plain.bin",
        1,
        &["also an input"],
    );
}

#[test]
fn a_damaged_dgl_file_is_named_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("shop.bin", &SHOP[..5000]);
    sandbox.fails("info shop.bin", 1, &["shop.bin", "cut short"]);
}
