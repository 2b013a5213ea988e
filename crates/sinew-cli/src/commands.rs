//! One module for each command.

mod completions;
mod convert;
mod database;
mod embed;
mod eval;
mod info;
mod open;
mod partition;
mod predict;
mod run;
mod train;

use sinew::Result;
use sinew::distributed::Ranks;
use sinew::tasks::DeviceKind;

use crate::args::Command;
use crate::console::{Console, Outcome};
use crate::json;

pub fn run(command: &Command, console: &Console, ranks: &Ranks) -> Result<Outcome> {
    let device = command.device().map(DeviceKind::open).transpose()?;
    let mut outcome = dispatch(command, console, ranks)?;
    if let Some(device) = device {
        outcome.json["device"] = json::device(device, device.host_fallbacks());
    }
    Ok(outcome)
}

fn dispatch(command: &Command, console: &Console, ranks: &Ranks) -> Result<Outcome> {
    match command {
        Command::Train(args) => train::run(args, console, ranks),
        Command::Eval(args) => eval::run(args, console, ranks),
        Command::Predict(args) => predict::run(args, console, ranks),
        Command::Embed(args) => embed::run(args, console, ranks),
        // The other commands are not shared.
        _ if !ranks.is_first() => Ok(Outcome::of_helper()),
        Command::Info(args) => info::run(args, console),
        Command::Partition(args) => partition::run(args, console),
        Command::Convert(args) => convert::run(args, console),
        Command::Run(args) => run::run(args, console),
        Command::Completions { shell } => Ok(completions::run(*shell)),
    }
}
