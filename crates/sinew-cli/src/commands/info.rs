//! `sinew info`

use sinew::Result;
use sinew::io::ReadOptions;

use super::open::open_data;
use crate::args::Info;
use crate::args::spelling::AsFlags;
use crate::console::{Console, Outcome};
use crate::overview;

pub fn run(args: &Info, console: &Console) -> Result<Outcome> {
    let options = args.read.over(ReadOptions::new())?;
    let of_graph = || {
        let data = open_data(&args.path, &options, &[], console)?;
        overview::of_graph(&data, &args.features.over(args.labels.roles()), &AsFlags)
    };
    let names_format = args.read.names_format();
    let overview = overview::of_path(&args.path, &options, names_format, &AsFlags, of_graph)?;
    console.warn(&overview.warnings);
    Ok(Outcome::new(overview.text, overview.json))
}
