//! Dates, as a column with a cell in each line. It is read as a feature, and as a table's time in every format.

#![no_main]

use sinew::database::{Database, DatabaseSchema, DateFormat, TableSchema, format_time, parse_time};
use sinew::io::{DataColumn, Table};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(time) = parse_time(text) {
        assert_eq!(parse_time(&format_time(time)).unwrap(), time);
    }
    let column = DataColumn::from_texts("date", text.lines());
    drop(column.quantities());
    let events = Table::new([column]).unwrap();
    let open = |schema| {
        Database::new(
            [("events", events.clone())],
            &DatabaseSchema::new().table(schema),
        )
    };
    drop(open(TableSchema::new("events")));
    use DateFormat::*;
    for format in [
        DayFirst,
        MonthFirst,
        Digits,
        Nanoseconds,
        Days,
        Excel,
        Julian,
    ] {
        drop(open(TableSchema::new("events").date("date", format)));
    }
});
