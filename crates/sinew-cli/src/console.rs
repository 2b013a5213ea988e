//! What goes to which stream, and the exit status.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::CommandFactory;
use serde_json::Value;
use sinew::{Error, ErrorKind};

use crate::args::{Arguments, spelling};
use crate::json;
use crate::text::escape;

/// How the program ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Mismatch = 3,
    Interrupted = 130,
}

/// A command's result, in both forms.
#[derive(Debug)]
pub struct Outcome {
    /// Whole lines, already escaped.
    pub text: String,
    /// An object, without the keys that all commands share.
    pub json: Value,
    pub status: Status,
}

impl Outcome {
    pub fn new(text: String, json: Value) -> Self {
        Self {
            text,
            json,
            status: Status::Success,
        }
    }
}

/// Results go to standard output; progress, warnings and errors to standard error.
#[derive(Debug)]
pub struct Console {
    command: &'static str,
    json: bool,
    quiet: bool,
    warnings: Mutex<Vec<String>>,
}

impl Console {
    pub fn new(arguments: &Arguments) -> Self {
        let Arguments { json, quiet, .. } = *arguments;
        Self {
            command: arguments.command.name(),
            json,
            quiet,
            warnings: Mutex::default(),
        }
    }

    /// Shows each warning now, unless it has been shown, and keeps it for the JSON object.
    pub fn warn(&self, warnings: &[String]) {
        let mut shown = self.warnings();
        for warning in warnings {
            if !shown.contains(warning) {
                self.note(format_args!("warning: {warning}"));
                shown.push(warning.clone());
            }
        }
    }

    /// A line that `--quiet` leaves out.
    pub fn note(&self, line: impl Display) {
        if !self.quiet {
            print_aside(line);
        }
    }

    pub fn shows_bars(&self) -> bool {
        !self.quiet && io::stderr().is_terminal()
    }

    pub fn finish(&self, outcome: Outcome) -> Status {
        let text = if self.json {
            self.document(outcome.json)
        } else {
            outcome.text
        };
        match print(&text) {
            Ok(()) => outcome.status,
            Err(cause) => {
                print_aside(format_args!(
                    "error: cannot write to standard output: {cause}"
                ));
                Status::Failure
            }
        }
    }

    pub fn fail(&self, error: &Error) -> Status {
        let interrupted = error.kind() == ErrorKind::Interrupted;
        print_aside(format_args!(
            "{}{}",
            if interrupted { "" } else { "error: " },
            spelling::explain_with_place(error)
        ));
        if self.json {
            _ = print(&self.document(json::failure(error)));
        }
        if interrupted {
            Status::Interrupted
        } else {
            Status::Failure
        }
    }

    fn document(&self, fields: Value) -> String {
        json::document(Some(self.command), &self.warnings(), fields)
    }

    fn warnings(&self) -> MutexGuard<'_, Vec<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Prints the help that was asked for, or what is wrong with the arguments.
pub fn explain_usage(usage: &clap::Error) -> Status {
    _ = usage.print();
    if !usage.use_stderr() {
        return Status::Success;
    }
    // Parsing failed, so look at the words themselves.
    let words: Vec<_> = std::env::args_os()
        .skip(1)
        .take_while(|word| word != "--")
        .collect();
    if words.iter().any(|word| word == "--json") {
        let program = Arguments::command();
        let command = words
            .iter()
            .find_map(|word| program.find_subcommand(word))
            .map(clap::Command::get_name);
        _ = print(&json::document(command, &[], json::usage(usage)));
    }
    Status::Usage
}

/// A reader that has left, as `head` does, is no failure.
fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// If standard error fails there is nobody left to tell, where `eprintln!` would panic.
fn print_aside(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", escape(&line.to_string()));
}
