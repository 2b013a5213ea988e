//! One module for each command.

mod completions;
mod convert;
mod database;
mod embed;
mod eval;
mod info;
mod predict;
mod run;
mod train;

use sinew::Result;

use crate::args::Command;
use crate::console::{Console, Outcome};

pub fn run(command: &Command, console: &Console) -> Result<Outcome> {
    match command {
        Command::Info(args) => info::run(args, console),
        Command::Train(args) => train::run(args, console),
        Command::Eval(args) => eval::run(args, console),
        Command::Predict(args) => predict::run(args, console),
        Command::Embed(args) => embed::run(args, console),
        Command::Convert(args) => convert::run(args, console),
        Command::Run(args) => run::run(args, console),
        Command::Completions { shell } => Ok(completions::run(*shell)),
    }
}
