//! What goes to which stream.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::CommandFactory;
use serde_json::Value;
use sinew::{Error, ErrorKind};

use crate::args::{Arguments, spelling};
use crate::status::Status;
use crate::text::escape;
use crate::{json, out_of_memory};

/// A command's result, in both forms.
#[derive(Debug)]
pub struct Outcome {
    /// Whole lines, already escaped.
    pub text: String,
    /// An object, without the keys that all commands share.
    pub json: Value,
    pub status: Status,
    /// What went wrong after the result was known, such as saving it.
    pub failure: Option<Error>,
}

impl Outcome {
    pub fn new(text: String, json: Value) -> Self {
        Self {
            text,
            json,
            status: Status::Success,
            failure: None,
        }
    }

    /// That of a rank other than the first, which neither prints nor writes.
    pub fn of_helper() -> Self {
        Self::new(String::new(), Value::Null)
    }
}

/// Results go to standard output; progress, warnings and errors to standard error.
#[derive(Debug)]
pub struct Console {
    command: &'static str,
    json: bool,
    quiet: bool,
    is_silent: AtomicBool,
    warnings: Mutex<Vec<String>>,
}

impl Console {
    pub fn new(arguments: &Arguments) -> Self {
        let Arguments { json, quiet, .. } = *arguments;
        let console = Self {
            command: arguments.command.name(),
            json,
            quiet,
            is_silent: AtomicBool::new(false),
            warnings: Mutex::default(),
        };
        console.prepare_for_lack_of_memory();
        console
    }

    /// From now on it prints only a failure. Of the ranks of a job, the first speaks for all.
    pub fn silence(&self) {
        self.is_silent.store(true, Ordering::Relaxed);
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent.load(Ordering::Relaxed)
    }

    /// Shows each warning now, unless it has been shown, and keeps it for the JSON object.
    pub fn warn(&self, warnings: &[String]) {
        for warning in warnings {
            if self.keep(warning) {
                self.note(format_args!("warning: {warning}"));
            }
        }
        self.prepare_for_lack_of_memory();
    }

    /// As [`warn`](Self::warn), but even with `--quiet`: for what makes the result untrustworthy.
    pub fn warn_always(&self, warning: &str) {
        if self.keep(&warning.to_owned()) && !self.is_silent() {
            print_aside(format_args!("warning: {warning}"));
        }
    }

    /// Whether the warning is new.
    fn keep(&self, warning: &String) -> bool {
        let mut shown = self.warnings();
        let is_new = !shown.contains(warning);
        if is_new {
            shown.push(warning.clone());
        }
        is_new
    }

    fn prepare_for_lack_of_memory(&self) {
        if self.json {
            out_of_memory::prepare(self.document(json::failure(&out_of_memory::error())));
        }
    }

    /// A line that `--quiet` leaves out.
    pub fn note(&self, line: impl Display) {
        if !self.quiet && !self.is_silent() {
            print_aside(line);
        }
    }

    pub fn shows_bars(&self) -> bool {
        !self.quiet && !self.is_silent() && io::stderr().is_terminal()
    }

    pub fn finish(&self, mut outcome: Outcome) -> Status {
        if self.is_silent() {
            return outcome.status;
        }
        if let Some(error) = &outcome.failure {
            outcome.json["error"] = json::failure(error)["error"].take();
        }
        let text = if self.json {
            self.document(outcome.json)
        } else {
            outcome.text
        };
        let printed = print(&text);
        let status = outcome.failure.as_ref().map_or(outcome.status, explain);
        match printed {
            Ok(()) => status,
            Err(cause) => {
                print_aside(format_args!(
                    "error: cannot write to standard output: {cause}"
                ));
                Status::Failure
            }
        }
    }

    pub fn fail(&self, error: &Error) -> Status {
        let status = explain(error);
        if self.json {
            _ = print(&self.document(json::failure(error)));
        }
        status
    }

    fn document(&self, fields: Value) -> String {
        json::document(Some(self.command), &self.warnings(), fields)
    }

    fn warnings(&self) -> MutexGuard<'_, Vec<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Prints an error to standard error.
fn explain(error: &Error) -> Status {
    let explanation = spelling::explain_with_place(error);
    if error.kind() == ErrorKind::Interrupted {
        print_aside(explanation);
        return Status::Interrupted;
    }
    print_aside(format_args!("error: {explanation}"));
    Status::Failure
}

/// Prints the help that was asked for, or what is wrong with the arguments.
pub fn explain_usage(usage: &clap::Error, words: &[OsString]) -> Status {
    _ = usage.print();
    if !usage.use_stderr() {
        return Status::Success;
    }
    // Parsing failed, so look at the words themselves.
    let words: Vec<_> = words
        .iter()
        .skip(1)
        .take_while(|&word| word != "--")
        .collect();
    if words.iter().any(|&word| word == "--json") {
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
