//! `sinew embed`

use sinew::Result;
use sinew::distributed::Ranks;
use sinew::io::write_npy;

use super::database::{self, Subjects};
use crate::args::{Embed, file_for_rows};
use crate::console::{Console, Outcome};
use crate::database::refuse_for_graphs;
use crate::rows::RowSink;
use crate::text::number;
use crate::{columns, files, interrupt, json};

pub fn run(args: &Embed, console: &Console, ranks: &Ranks) -> Result<Outcome> {
    let output = file_for_rows(&args.output).filter(|_| ranks.is_first());
    let array = output.filter(|path| files::extension(path) == "npy");
    files::check_extension("-o", output, &["csv", "tsv", "parquet", "npy"])?;
    files::check_outputs(output, args.inputs.files())?;
    let model = args.inputs.open_model()?;
    let at = args.at.as_deref();
    let embeddings = if model.question().is_some() {
        database::ask(
            &args.inputs,
            &model,
            Subjects { at, only: None },
            output,
            console,
            ranks,
            |query| query.embed(),
        )?
    } else {
        refuse_for_graphs(args.inputs.examples.is_some(), at)?;
        model.embed(&args.inputs.open_data(&model, output, console, ranks)?)?
    };
    if !ranks.is_first() {
        return Ok(Outcome::of_helper());
    }
    console.warn(embeddings.warnings());

    let rows = embeddings.values().size(0)?;
    let width = embeddings.values().size(1)?;
    match array {
        Some(path) => interrupt::deferred(|| write_npy(path, embeddings.values()))?,
        None => {
            let values = embeddings.values().to_vec()?;
            let columns = columns::of_embeddings(&embeddings, &values)?;
            RowSink::new(output, args.raw).write_columns(&columns, rows)?;
        }
    }
    if let Some(path) = output {
        let rows = number::counted(rows, "row");
        let width = number::counted(width, "number");
        console.note(format_args!(
            "Wrote {rows} of {width} to {}",
            path.display()
        ));
    }
    Ok(Outcome::new(
        String::new(),
        json::embeddings(rows, width, output),
    ))
}
