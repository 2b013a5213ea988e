//! Which files are a database.

use sinew_formats::{ReadOptions, is_database, read_database};
use sinew_table::Question;

use super::{CUSTOMERS, ORDERS, open, outline, refusal};
use crate::mutations::for_mutants;
use crate::{Files, assert_mentions, gzip};

#[test]
fn a_folder_of_tables_is_a_database_unless_it_is_of_a_graph_format() {
    let is_one =
        |files: &[(&str, &str)], options| is_database(Files::new(files).path(""), &options);
    assert!(is_one(&[CUSTOMERS, ORDERS], ReadOptions::new()));
    assert!(!is_one(
        &[CUSTOMERS, ORDERS],
        ReadOptions::new().nodes("customers.csv")
    ));
    assert!(!is_one(&[CUSTOMERS, ("meta.yaml", "")], ReadOptions::new()));
    assert!(!is_one(
        &[CUSTOMERS, ("set/meta.yaml", "")],
        ReadOptions::new()
    ));
    assert!(!is_one(&[("README.txt", "")], ReadOptions::new()));
}

#[test]
fn a_folder_gives_its_tables_in_any_text_form_and_names_what_it_leaves_out() {
    let files = Files::new(&[
        (
            "customers.csv.gz",
            gzip(CUSTOMERS.1.replace(',', ";").as_bytes()),
        ),
        ("orders.TSV", ORDERS.1.replace(',', "\t").into_bytes()),
        ("README.txt", b"About".to_vec()),
        ("returns.txt", b"order_id".to_vec()),
        ("~$open.xlsx", Vec::new()),
        ("old/orders.csv", Vec::new()),
    ]);
    let shop = read_database(files.path(""), &ReadOptions::new()).unwrap();
    assert_eq!(outline(&shop), outline(&open(&[CUSTOMERS, ORDERS])));
    assert_eq!(shop.files().len(), 2);
    assert_eq!(shop.warnings().len(), 2);
    assert_mentions(&shop.warnings()[0], &["returns.txt"]);
    assert_mentions(&shop.warnings()[1], &["old", "folder"]);
}

#[test]
fn totals_below_a_table_are_skipped_but_a_row_called_average_is_not() {
    let orders = format!("{}Total,,,22,\nAs of last night\n", ORDERS.1);
    let grades = ("grades.csv", "grade,points\ngood,3\naverage,2\n");
    let shop = open(&[CUSTOMERS, grades, ("orders.csv", &orders)]);
    assert_eq!(
        Vec::from_iter(shop.tables().iter().map(|it| it.num_rows())),
        [3, 2, 7]
    );
    assert_mentions(
        &shop.warnings().concat(),
        &["line 9", "\"Total\"", "line 10"],
    );
}

#[test]
fn mutated_databases_never_panic() {
    let schema = "[tables.lines]\nkey = ['order_id', 'n']\ntime_from = 'order_id'\n\
        [tables.users]\nvirtual = true\nkey = 'user_id'\n[tables.orders]\ndates.date = 'text'";
    let lines = (
        "lines.csv",
        "order_id,n,user_id,sent_at\n10,1,a,1704067200\n12,1,b,\n16,2,a,0\n",
    );
    let question = Question::predict("customers", "sum(orders.amount)", "10d").unwrap();
    let files = [CUSTOMERS, ORDERS, lines, ("sinew.toml", schema)];
    question.examples(&open(&files)).unwrap();
    for_mutants(&files, |files| {
        match read_database(Files::new(files).path(""), &ReadOptions::new()) {
            Ok(database) => {
                database
                    .before(database.now() - 1)
                    .unwrap()
                    .index()
                    .unwrap();
                assert!(database.schema_file().starts_with("[tables."));
                let examples = database
                    .for_question(&question)
                    .and_then(|it| question.examples(&it));
                assert!(examples.iter().all(|it| it.split.is_some()));
            }
            Err(error) => assert!(error.file().is_some(), "{error}"),
        }
    });
}

#[test]
fn tables_and_columns_need_names_of_their_own() {
    assert_mentions(
        &refusal(&[CUSTOMERS, ("Customers.tsv", "id\n1\n")]),
        &["two tables"],
    );
    assert_mentions(
        &refusal(&[("a.csv", "id,x,X\n1,2,3\n")]),
        &["two columns called \"X\""],
    );
    assert_mentions(
        &refusal(&[("a.csv", "1,2\n3,4\n")]),
        &["a.csv", "names its columns"],
    );
}

#[test]
fn the_option_comes_before_the_folders_schema() {
    let files = Files::new(&[
        CUSTOMERS,
        ORDERS,
        ("sinew.toml", "broken"),
        ("other.toml", "tables.orders.ignore = true"),
    ]);
    let shop = read_database(
        files.path(""),
        &ReadOptions::new().schema(files.path("other.toml")),
    );
    assert_eq!(outline(&shop.unwrap()), ["customers(id; ; )"]);
}

#[cfg(all(feature = "parquet", feature = "excel"))]
#[test]
fn a_workbook_and_parquet_files_give_the_same_database_as_text() {
    use sinew_formats::{read_table, write_parquet};

    use crate::binary_tables::{excel_rows, workbook};

    let sheet = |text: &str| {
        excel_rows(&Vec::from_iter(
            text.lines().map(|line| Vec::from_iter(line.split(','))),
        ))
    };
    let book = workbook(&[
        ("customers", sheet(CUSTOMERS.1)),
        ("orders", sheet(ORDERS.1)),
    ]);
    let files = Files::new(&[("shop.xlsx", book)]);
    let texts = Files::new(&[CUSTOMERS, ORDERS]);
    std::fs::create_dir(files.path("parquet")).unwrap();
    for name in ["customers", "orders"] {
        let table = read_table(texts.path(&format!("{name}.csv")), &ReadOptions::new()).unwrap();
        write_parquet(files.path(&format!("parquet/{name}.parquet")), &table).unwrap();
    }
    let expected = open(&[CUSTOMERS, ORDERS]);
    for name in ["shop.xlsx", "parquet"] {
        assert!(is_database(files.path(name), &ReadOptions::new()));
        let shop = read_database(files.path(name), &ReadOptions::new()).unwrap();
        assert_eq!(shop.schema(), expected.schema());
        assert_eq!(shop.index().unwrap(), expected.index().unwrap());
    }
}

#[cfg(feature = "parquet")]
#[test]
fn a_folder_of_parquet_parts_is_one_table_with_the_columns_that_its_folders_name() {
    use sinew_formats::{read_table, write_parquet};
    use sinew_table::{DataColumn, Table};

    let files = Files::new(&[CUSTOMERS, ("orders/_SUCCESS", "")]);
    let write = |name: &str, column: &str, ids: &[i64]| {
        std::fs::create_dir_all(files.path(name).parent().unwrap()).unwrap();
        let table = Table::new([DataColumn::from_integers(column, ids.to_vec())]);
        write_parquet(files.path(name), &table.unwrap()).unwrap();
    };
    write("orders/date=2024-01-02/a.parquet", "customer_id", &[1, 2]);
    write(
        "orders/date=2024-01-03 08%3A00/a.parquet",
        "customer_id",
        &[3],
    );
    write("visits/part.10.parquet", "customer_id", &[1]);
    write("visits/part.2.parquet", "customer_id", &[2]);
    write("answers/test.parquet", "customer_id", &[2]);
    let read = || read_database(files.path(""), &ReadOptions::new());
    let shop = read().unwrap();
    let expected = [
        "customers(id; ; )",
        "orders(; customer_id>customers; date)",
        "visits(; customer_id>customers; )",
    ];
    assert_eq!(outline(&shop), expected);
    assert_eq!(
        super::row_times(&shop, "orders"),
        ["2024-01-02", "2024-01-02", "2024-01-03T08:00:00"]
    );
    assert_mentions(&shop.warnings().concat(), &["answers", "left out"]);
    assert!(!is_database(files.path("visits"), &ReadOptions::new()));
    let visits = read_table(files.path("visits"), &ReadOptions::new()).unwrap();
    assert_eq!(crate::texts(&visits, "customer_id"), ["2", "1"]);

    write("visits/part.3.parquet", "user", &[2]);
    assert_mentions(&read().unwrap_err().to_string(), &["part.3", "differ"]);
    std::fs::create_dir(files.path("orders/_delta_log")).unwrap();
    assert_mentions(&read().unwrap_err().to_string(), &["deleted rows"]);
}
