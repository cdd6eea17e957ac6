//! What ends a job. A fault of one row is not among these: see [`crate::Decoded`].

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// The file's contents, or the options, make no sense. The message names the cause and the cure.
    #[error("{}: {message}", path.display())]
    Unreadable { path: PathBuf, message: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Error {
        move |cause| Error::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn unreadable(path: &Path, message: impl Into<String>) -> Error {
        Error::Unreadable { path: path.to_owned(), message: message.into() }
    }
}
