//! A scratch folder to run the program in.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    folder: TempDir,
    /// It starts as no URL at all, so that no test can reach the real hosts.
    pub mirror: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            mirror: "no mirror".into(),
        }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files
            .iter()
            .for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The names in a folder, hidden ones too, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The program with these arguments, which spaces set apart.
    pub fn command(&self, line: &str) -> Command {
        self.with_arguments(Command::new(env!("CARGO_BIN_EXE_sinew")), line)
    }

    /// As [`command`](Self::command), in a shell that first runs `setup`.
    #[cfg(target_os = "linux")]
    pub fn command_after(&self, setup: &str, line: &str) -> Command {
        let mut shell = Command::new("sh");
        let script = format!("{setup}; exec \"$@\"");
        shell.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_sinew")]);
        self.with_arguments(shell, line)
    }

    fn with_arguments(&self, mut command: Command, line: &str) -> Command {
        command
            .args(line.split(' ').filter(|word| !word.is_empty()))
            .current_dir(&self.folder);
        command
            .env("SINEW_CACHE", self.path("cache"))
            .env("SINEW_MIRROR", &self.mirror);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.status, Some(0), "sinew {line}: {}", ran.stderr);
        ran
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).json()
    }

    /// Runs a command that must fail with this status, and with a message that holds each of `causes`.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, causes: &[&str]) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.status, Some(status), "sinew {line}: {}", ran.stderr);
        assert_holds(&ran.stderr, causes);
        ran
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stdout)
    }

    /// The output as CSV without quotes.
    pub fn rows(&self) -> Vec<Vec<&str>> {
        self.stdout
            .lines()
            .map(|line| line.split(',').collect())
            .collect()
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// Every key of `expected` has that value in `found`, which may have more keys, at any depth.
#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    fn has(found: &Value, expected: &Value) -> bool {
        match expected {
            Value::Object(fields) => fields
                .iter()
                .all(|(key, value)| found.get(key).is_some_and(|it| has(it, value))),
            _ => found == expected,
        }
    }
    assert!(has(found, &expected), "{expected} is not in: {found}");
}

/// The summary of one column in the output of `info`.
#[track_caller]
pub fn column<'a>(info: &'a Value, name: &str) -> &'a Value {
    info["columns"]
        .as_array()
        .unwrap()
        .iter()
        .find(|column| column["name"] == name)
        .expect(name)
}

#[track_caller]
pub fn test_score(training: &Value, metric: &str) -> f64 {
    training["splits"]["test"]["metrics"][metric]
        .as_f64()
        .unwrap()
}

#[cfg(unix)]
pub fn press_ctrl_c(child: &Child) {
    send_signal(child, "INT");
}

#[cfg(unix)]
pub fn send_signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}
