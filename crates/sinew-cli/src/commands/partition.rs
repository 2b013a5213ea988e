//! `sinew partition`

use indicatif::HumanBytes;
use serde_json::json;
use sinew::Result;
use sinew::distributed::partition;
use sinew::io::ReadOptions;

use crate::args::Partition;
use crate::console::{Console, Outcome};
use crate::interrupt;
use crate::progress::Meter;
use crate::text::number::counted;
use crate::text::progress::Position;

pub fn run(args: &Partition, console: &Console) -> Result<Outcome> {
    let options = args.read.over(ReadOptions::new())?;
    let mut meter = Meter::new(console);
    let written = partition(
        &args.data,
        &args.output,
        &options,
        args.shares,
        |done, all| {
            // Reading has left nothing behind, but from here on there are files to remove.
            interrupt::defer();
            meter.show(Position {
                stage: "Writing".into(),
                done: done as u64,
                total: all as u64,
                detail: format!("{done} of {all}"),
            });
            interrupt::flow()
        },
    )?;
    drop(meter);

    console.warn(&written.warnings);
    let contents = match written.num_shares {
        0 => format!(
            "{}, which every rank will read",
            counted(written.num_tables, "table")
        ),
        shares => format!(
            "{} of {} and {}",
            counted(shares, "share"),
            counted(written.num_nodes, "node"),
            counted(written.num_edges, "edge")
        ),
    };
    console.note(format_args!(
        "Wrote {} to {}: {contents}",
        HumanBytes(written.bytes),
        args.output.display()
    ));
    let json = json!({
        "shares": written.num_shares,
        "nodes": written.num_nodes,
        "edges": written.num_edges,
        "tables": written.num_tables,
        "bytes": written.bytes,
        "output": args.output.to_string_lossy(),
    });
    Ok(Outcome::new(String::new(), json))
}
