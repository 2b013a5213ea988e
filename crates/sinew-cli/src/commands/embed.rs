//! `sinew embed`

use sinew::Result;
use sinew::io::write_npy;
use sinew::tasks::Embeddings;

use crate::args::{Embed, file_for_rows};
use crate::console::{Console, Outcome};
use crate::rows::{RowNames, RowSink};
use crate::text::number;
use crate::{files, interrupt, json};

pub fn run(args: &Embed, console: &Console) -> Result<Outcome> {
    let output = file_for_rows(&args.output);
    let array = output.filter(|path| files::extension(path) == "npy");
    files::check_extension("-o", output, &["csv", "tsv", "parquet", "npy"])?;
    files::check_outputs(output, args.inputs.files())?;
    let model = args.inputs.open_model()?;
    let embeddings = model.embed(&args.inputs.open_data(&model, output, console)?)?;
    console.warn(embeddings.warnings());

    let rows = embeddings.values().size(0)?;
    let width = embeddings.values().size(1)?;
    match array {
        Some(path) => interrupt::deferred(|| write_npy(path, embeddings.values()))?,
        None => write_rows(&RowSink::new(output, args.raw), &embeddings, width)?,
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

fn write_rows(sink: &RowSink, embeddings: &Embeddings, width: usize) -> Result<()> {
    let names = RowNames::new(embeddings.ids(), embeddings.types());
    let mut header = names.header();
    header.extend((0..width).map(|at| format!("e{at}")));
    let values = embeddings.values().to_vec::<f32>()?;
    sink.write(&header, width, |rows| {
        for (row, vector) in values.chunks(width.max(1)).enumerate() {
            let mut cells = names.cells(row)?;
            cells.extend(vector.iter().map(|value| number::exact(value).into()));
            rows.push(cells)?;
        }
        Ok(())
    })?;
    Ok(())
}
