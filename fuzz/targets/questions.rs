//! Questions about a database. The lines are the entity, the expression, the span, and conditions.

#![no_main]

use std::sync::LazyLock;

use sinew::Result;
use sinew::database::{Database, DatabaseSchema, Question};
use sinew::io::{load_from, save_to};
use sinew_fuzz::databases::library;

static LIBRARY: LazyLock<Database> = LazyLock::new(|| library(&DatabaseSchema::new()).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| drop(ask(text)));

fn ask(text: &str) -> Result<()> {
    let mut lines = text.lines();
    let [entity, expression, span] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let question = match span {
        "" => Question::label(entity, expression),
        _ => Question::predict(entity, expression, span)?,
    };
    let question = lines.try_fold(question, Question::condition)?;
    let mut stored = Vec::new();
    save_to(&mut stored, &question).unwrap();
    assert_eq!(load_from::<Question>(&stored[..]).unwrap(), question);

    let database = LIBRARY.for_question(&question)?;
    drop(question.examples_at(&database, None));
    // A short span rightly makes millions of examples.
    if question.within().is_none_or(|seconds| seconds > 3600) {
        let examples = question.examples(&database)?;
        assert_eq!(examples.rows.len(), examples.times.len());
    }
    Ok(())
}
