//! Writing a file so that it is whole or unchanged, whatever happens midway.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Error, Result};
use tempfile::NamedTempFile;

/// Writes a file through `write`, which gets a buffered writer. The file changes only if all of it succeeds.
///
/// The bytes go to a hidden file beside `path`, which is synced and then renamed. An existing file keeps its
/// permissions, and a symbolic link stays a link. A device or a pipe is written directly. So is an open descriptor
/// such as `/dev/stdout`, after whatever it has already been given.
///
/// # Errors
/// Those of `write` and of the system, with the file's name.
///
/// ```
/// # use sinew_io::write_atomically;
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("note.txt");
/// write_atomically(&path, |out| Ok(writeln!(out, "whole or not at all")?))?;
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    let written = Destination::of(path).and_then(|destination| {
        let mut out = BufWriter::with_capacity(1 << 16, destination.open()?);
        write(&mut out)?;
        destination.commit(&out.into_inner().map_err(io::Error::from)?)
    });
    written.map_err(|error| error.in_file(path))
}

/// Checks that [`write_atomically`] could write `path` now, and leaves nothing behind. Call it before long work.
///
/// # Errors
/// If the folder is missing or read-only, or `path` is a folder or a read-only file.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    Destination::of(path.as_ref())
        .map(drop)
        .map_err(|error| error.in_file(path))
}

/// Removes the hidden files of all writes that are under way. Call it only just before the process ends without
/// returning from them, as on a signal. It does not allocate, unless a path is very long.
pub fn remove_unfinished_files() {
    // The caller may have interrupted the thread that holds the lock, so it must not wait.
    if let Ok(drafts) = DRAFTS.try_lock() {
        for draft in drafts.iter() {
            _ = fs::remove_file(draft);
        }
    }
}

/// The path of every [`Draft`] that exists.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A hidden file that is removed unless it is renamed.
struct Draft {
    file: NamedTempFile,
    _listed: ListedDraft,
}

/// Keeps a path in [`DRAFTS`] while it lives.
struct ListedDraft(PathBuf);

impl Draft {
    fn create(folder: &Path) -> io::Result<Self> {
        // Opened like any new file, so that the umask decides its permissions.
        let file = tempfile::Builder::new()
            .prefix(".sinew-")
            .make_in(folder, |path| File::create_new(path))?;
        let path = file.path().to_owned();
        drafts().push(path.clone());
        Ok(Self {
            file,
            _listed: ListedDraft(path),
        })
    }
}

impl Drop for ListedDraft {
    fn drop(&mut self) {
        drafts().retain(|path| *path != self.0);
    }
}

enum Destination {
    Replace {
        draft: Draft,
        target: PathBuf,
    },
    /// A device or a pipe.
    Stream(PathBuf),
    /// A descriptor that the process was started with, perhaps of a plain file.
    Descriptor(File),
}

impl Destination {
    fn of(path: &Path) -> Result<Self> {
        let existing = match fs::metadata(path) {
            Ok(metadata) => Some(metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(refused(error)),
        };
        let names_folder =
            path.to_string_lossy().ends_with(std::path::is_separator) || path.file_name().is_none();
        match &existing {
            Some(metadata) if metadata.is_dir() => bail!(Io, "cannot write: this is a folder"),
            Some(metadata) if !metadata.is_file() => return Ok(Self::Stream(path.to_owned())),
            // A rename would replace a read-only file without complaint.
            Some(_) => drop(File::options().write(true).open(path).map_err(refused)?),
            None if names_folder => bail!(Io, "cannot write: the path does not end in a file name"),
            None => {}
        }

        let mut target = path.to_owned();
        loop {
            if let Some(file) = open_descriptor(&target).map_err(refused)? {
                return Ok(Self::Descriptor(file));
            }
            let Ok(link) = fs::read_link(&target) else {
                break;
            };
            target.pop();
            target.push(link);
        }
        let folder = target
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        ensure!(
            folder.is_dir(),
            Io,
            "cannot write: the folder {} does not exist",
            folder.display()
        );

        let draft = Draft::create(folder).map_err(refused)?;
        if let Some(metadata) = existing {
            draft
                .file
                .as_file()
                .set_permissions(metadata.permissions())?;
        }
        Ok(Self::Replace { draft, target })
    }

    fn open(&self) -> io::Result<File> {
        match self {
            Self::Replace { draft, .. } => draft.file.as_file().try_clone(),
            Self::Descriptor(file) => file.try_clone(),
            Self::Stream(path) => File::options().write(true).open(path),
        }
    }

    fn commit(self, written: &File) -> Result<()> {
        if let Self::Replace { draft, target } = self {
            written.sync_all()?;
            draft
                .file
                .persist(target)
                .map_err(|failure| refused(failure.error))?;
        }
        Ok(())
    }
}

/// The file behind a path in `/dev/fd`. Replacing it would erase what a shell's `>>` meant to add to.
#[cfg(unix)]
fn open_descriptor(path: &Path) -> io::Result<Option<File>> {
    use std::os::fd::AsFd;

    let folder = path
        .parent()
        .and_then(|folder| fs::canonicalize(folder).ok());
    if folder.is_none() || folder != fs::canonicalize("/dev/fd").ok() {
        return Ok(None);
    }
    // A duplicate shares its position with the stream, so what the program prints later follows it.
    let file = match path.file_name().and_then(|name| name.to_str()) {
        Some("1") => io::stdout().as_fd().try_clone_to_owned()?.into(),
        Some("2") => io::stderr().as_fd().try_clone_to_owned()?.into(),
        _ => File::options().append(true).open(path)?,
    };
    Ok(Some(file))
}

#[cfg(not(unix))]
fn open_descriptor(_: &Path) -> io::Result<Option<File>> {
    Ok(None)
}

fn refused(error: io::Error) -> Error {
    Error::from(error).context("cannot write")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(path: &Path, text: &str) -> Result<()> {
        write_atomically(path, |out| Ok(out.write_all(text.as_bytes())?))
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_whole_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        put(&path, "old").unwrap();
        let failed = write_atomically(&path, |out| {
            out.write_all(&[0; 1 << 20])?;
            Err(Error::custom("stop"))
        });
        assert_eq!(failed.unwrap_err().file(), Some(&*path));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    /// Runs itself as a child process, which is killed once it has written a part.
    #[test]
    fn a_killed_write_leaves_the_old_file_whole() {
        use std::io::{BufRead, BufReader};
        use std::process::{Command, Stdio};

        if let Some(path) = std::env::var_os("SINEW_TEST_KILLED_WRITE") {
            let written = write_atomically(path, |out| {
                out.write_all(&[0; 1 << 20])?;
                eprintln!("midway");
                Ok(io::stdin().read_line(&mut String::new()).map(drop)?)
            });
            return written.unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        put(&path, "old").unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["a_killed_write", "--nocapture"])
            .env("SINEW_TEST_KILLED_WRITE", &path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let said = BufReader::new(child.stderr.take().unwrap()).lines().next();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(said.unwrap().unwrap(), "midway");
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }

    #[test]
    fn an_unwritable_path_is_found_early_with_its_cause() {
        let folder = tempfile::tempdir().unwrap();
        let cause = |path: &Path| check_writable(path).unwrap_err().to_string();
        assert!(cause(folder.path()).contains("is a folder"));
        assert!(cause(&folder.path().join("missing/a")).contains("does not exist"));
        assert!(cause(&folder.path().join("new/")).contains("file name"));
        check_writable(folder.path().join("a")).unwrap();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[cfg(unix)]
    #[test]
    fn permissions_and_links_are_those_of_an_ordinary_write() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [plain, ours, link] = ["plain", "ours", "link"].map(|name| folder.path().join(name));
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        fs::write(&plain, "").unwrap();
        put(&ours, "one").unwrap();
        assert_eq!(mode(&ours), mode(&plain));

        fs::set_permissions(&ours, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("ours", &link).unwrap();
        put(&link, "two").unwrap();
        assert!(link.is_symlink());
        assert_eq!(
            (mode(&ours), fs::read_to_string(&ours).unwrap().as_str()),
            (0o640, "two")
        );
    }
}
