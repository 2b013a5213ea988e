//! `sinew convert`

use sinew::Result;
use sinew::io::{ReadOptions, WriteOptions, write_graphs};

use super::open::open_data;
use crate::args::Convert;
use crate::console::{Console, Outcome};
use crate::{files, interrupt, json, text};

pub fn run(args: &Convert, console: &Console) -> Result<Outcome> {
    files::check_outputs([&*args.output], args.read.files().chain([&*args.data]))?;
    let data = open_data(
        &args.data,
        &args.read.over(ReadOptions::new().keep_repeats(true))?,
        &[&args.output],
        console,
    )?;
    let options = WriteOptions::new().raw(args.raw);
    console.warn(&interrupt::deferred(|| {
        write_graphs(&args.output, &data, &options)
    })?);
    console.note(format_args!(
        "Wrote {}: {}",
        args.output.display(),
        text::data::size(&data)
    ));
    Ok(Outcome::new(
        String::new(),
        json::conversion(&data, &args.output),
    ))
}
