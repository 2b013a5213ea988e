//! Models of a database give the answers that they gave when they were stored.

use std::ops::ControlFlow::Continue;

use sinew::database::{
    Database, DatabaseSchema, DateFormat, ExampleTables, Question, Reference, RowTime, TableSchema,
    format_time,
};
use sinew::tasks::{Effort, Model, Norm, TrainOptions, train_on_database};

use super::*;

fn texts<T: AsRef<str>>(name: &str, rows: usize, cell: impl Fn(usize) -> T) -> DataColumn {
    DataColumn::from_texts(name, (0..rows).map(cell))
}

fn day(number: usize) -> String {
    format_time(1_704_067_200 + 86_400 * number as i64)
}

/// Twenty readers who borrow sixteen books, with a column of every kind.
fn library(schema: &DatabaseSchema) -> Result<Database> {
    let readers = Table::new([
        texts("id", 20, |at| format!("r{at}")),
        texts("branch", 20, |at| ["east", "west"][at % 2]),
    ])?;
    let books = Table::new([
        texts("id", 16, |at| format!("b{at}")),
        texts("tags", 16, |at| ["a|b", "b|c", "c"][at % 3]),
    ])?;
    let loans = Table::new([
        texts("reader_id", 300, |at| {
            format!("r{}", (at * at + at / 9) % 20)
        }),
        texts("book_id", 300, |at| format!("b{}", at * 7 % 16)),
        texts("date", 300, |at| day(at / 3)),
        texts("returned_at", 300, |at| day(at / 3 + at % 11)),
        texts("fee", 300, |at| (1u32 << (at * 7 % 13)).to_string()),
        texts("note", 300, |at| {
            format!("copy {at} {}", ["torn", "fine"][at % 2])
        }),
    ])?;
    Database::new(
        [("readers", readers), ("books", books), ("loans", loans)],
        schema,
    )
}

#[test]
fn stored_models_of_a_database_give_their_answers() -> Result<()> {
    let ready = ExampleTables::Whole(Table::new([
        texts("reader_id", 120, |at| format!("r{}", at % 20)),
        texts("date", 120, |at| day(30 + at / 20 * 10)),
        texts("fine", 120, |at| format!("{}.5", at * at % 7)),
    ])?);
    let cases = [
        (
            "classes",
            Question::predict("readers", "count(loans) = 0", "10d")?,
            None,
        ),
        (
            "items",
            Question::predict("readers", "list(loans.book_id)", "10d")?,
            None,
        ),
        (
            "numbers",
            Question::given("readers", "fine", Some("10d"))?,
            Some(&ready),
        ),
    ];
    for (name, question, examples) in cases {
        let model: Model = stored(&format!("model-database-{name}"), || {
            let options = TrainOptions::new().effort(Effort::Quick).baselines(false);
            let options = options.hidden(2).layers(3).norm(Norm::Layer).epochs(5);
            let library = library(&DatabaseSchema::new())?;
            Ok(train_on_database(&library, &question, examples, &options, |_| Continue(()))?.0)
        })?;
        assert_eq!(model.question(), Some(&question));
        let query = model.query(&library(model.schema().unwrap())?)?;
        let mut found = query.embed()?.values().to_vec::<f32>()?;
        if model.recommends() {
            found.extend(query.recommend()?.scores());
        } else {
            let predictions = query.predict()?;
            for row in 0..predictions.num_rows() {
                found.extend(predictions.probabilities(row).unwrap_or_default());
                found.extend(predictions.value(row).map(|value| value as f32));
            }
        }
        let found = Tensor::new(found)?;
        let recorded = stored(&format!("model-database-{name}-answers"), || {
            Ok(found.clone())
        })?;
        assert_close(name, &found, &recorded, ROUNDING);
    }
    Ok(())
}

#[test]
fn stored_schemas_and_questions_open() -> Result<()> {
    use DateFormat::*;
    holds(&[
        None,
        Text,
        DayFirst,
        MonthFirst,
        Digits,
        Seconds,
        Milliseconds,
        Microseconds,
        Nanoseconds,
        Days,
        Excel,
        Julian,
    ])?;
    let inherited = RowTime::From(vec!["order".into()]);
    holds(&[
        RowTime::None,
        RowTime::Column("date".into()),
        inherited.clone(),
    ])?;
    let reference = Reference::new(["order"], "orders").to(["number"]);
    holds(std::slice::from_ref(&reference))?;
    let lines = TableSchema::new("lines")
        .key(["order", "position"])
        .references([reference])
        .time(inherited);
    let lines = lines.date("sent", DayFirst).ignore("status");
    holds(&[
        lines.clone(),
        TableSchema::new("users").virtual_table(),
        TableSchema::new("logs").ignore_all(),
    ])?;
    holds(&[DatabaseSchema::new().table(lines).ignore("orders.total")])?;

    let mut questions = vec![
        Question::label("users", "plan"),
        Question::given("users", "won", Some("2d"))?,
    ];
    let aggregates = ["count", "sum", "mean", "min", "max", "list"];
    for (aggregate, operator) in aggregates
        .into_iter()
        .zip(["=", "!=", "<", "<=", ">", ">="])
    {
        let question = Question::predict("users", &format!("{aggregate}(lines.x)"), "1w")?;
        questions.push(
            question
                .condition(&format!("lines.y {operator} 2"))?
                .via("order")?,
        );
    }
    holds(&questions)
}

#[test]
fn a_stored_training_on_a_database_goes_on() -> Result<()> {
    let library = library(&DatabaseSchema::new())?;
    let question = Question::predict("readers", "count(loans) = 0", "10d")?;
    let options = TrainOptions::new().effort(Effort::Quick).baselines(false);
    let options = |path: &Path| options.clone().hidden(2).epochs(2).checkpoint(path);
    let mut epochs = Vec::new();
    let stop = |path: &Path| {
        train_on_database(&library, &question, None, &options(path), |_| Continue(())).map(drop)
    };
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("training.sinew");
    fs::copy(stored_file("training-database.sinew", stop)?, &copy)?;
    let longer = options(&copy).epochs(3).resume(true);
    train_on_database(&library, &question, None, &longer, |progress| {
        epochs.extend(progress.finished().map(|epoch| epoch.number()));
        Continue(())
    })?;
    assert_eq!(epochs, [3]);
    Ok(())
}
