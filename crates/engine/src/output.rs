//! A file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::watched::{Watch, Watched};
use crate::{Error, Result};

const BLOCK_SIZE: usize = 1 << 17;
const COMPRESSED_BLOCK_SIZE: usize = 1 << 20;

/// Writes go to a hidden file beside the target, which [`Output::commit`] renames and dropping removes.
pub struct Output {
    path: PathBuf,
    writer: Watched,
    /// The hidden file and the one that it replaces. A pipe or a device cannot be replaced, and is written directly.
    rename: Option<(PathBuf, PathBuf)>,
    compression: Option<Compression>,
    buffer: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstandard,
}

impl Output {
    /// A name that ends in `.gz` or `.zst` asks for compression.
    pub fn create(path: &Path, watch: Watch) -> Result<Output> {
        let compression = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "gz" => Some(Compression::Gzip),
            Some(extension) if extension == "zst" => Some(Compression::Zstandard),
            _ => None,
        };
        let old = fs::metadata(path).ok();
        // Opening the old file fails where a plain `open` would, so a read-only one is not replaced.
        let old_file = old.as_ref().map(|_| Watched::open(path, File::options().write(true), &watch));
        let (writer, rename) = match old_file.transpose().map_err(Error::io(path))? {
            Some(file) if old.as_ref().is_some_and(|old| !old.is_file()) => (file, None),
            _ => {
                // A link stays a link.
                let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
                let (file, hidden) = create_beside(&target).map_err(Error::io(path))?;
                (Watched::new(file, watch), Some((hidden, target)))
            }
        };
        let output = Output { path: path.to_owned(), writer, rename, compression, buffer: Vec::new() };
        if let Some(old) = old.filter(fs::Metadata::is_file) {
            // Some file systems have no permissions to keep.
            output.writer.file.set_permissions(old.permissions()).ok();
        }
        Ok(output)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.is_direct(bytes) {
            self.flush().and_then(|()| self.writer.write_all(bytes))
        } else {
            let is_full = self.is_filled_by(bytes);
            self.buffer.extend_from_slice(bytes);
            if is_full { self.flush() } else { Ok(()) }
        }
        .map_err(Error::io(&self.path))
    }

    /// Whether writing these bytes may wait for the reader of a pipe.
    pub fn may_wait(&self, bytes: &[u8]) -> bool {
        self.rename.is_none() && (self.is_direct(bytes) || self.is_filled_by(bytes))
    }

    fn is_direct(&self, bytes: &[u8]) -> bool {
        self.compression.is_none() && bytes.len() >= BLOCK_SIZE / 4
    }

    fn is_filled_by(&self, bytes: &[u8]) -> bool {
        self.buffer.len() + bytes.len() >= if self.compression.is_some() { COMPRESSED_BLOCK_SIZE } else { BLOCK_SIZE }
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush().map_err(Error::io(&self.path))?;
        if let Some((hidden, target)) = &self.rename {
            fs::rename(hidden, target).map_err(Error::io(&self.path))?;
        }
        self.rename = None;
        Ok(())
    }

    /// Both compressed formats allow a file to be a series of parts that are compressed by themselves.
    fn flush(&mut self) -> io::Result<()> {
        match self.compression {
            None => self.writer.write_all(&self.buffer)?,
            Some(Compression::Gzip) => {
                let mut encoder = flate2::write::GzEncoder::new(&mut self.writer, flate2::Compression::new(3));
                encoder.write_all(&self.buffer)?;
                encoder.finish()?;
            }
            Some(Compression::Zstandard) => {
                let level = ruzstd::encoding::CompressionLevel::Fastest;
                self.writer.write_all(&ruzstd::encoding::compress_to_vec(&self.buffer[..], level))?;
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some((hidden, _)) = &self.rename {
            fs::remove_file(hidden).ok();
        }
    }
}

fn create_beside(target: &Path) -> io::Result<(File, PathBuf)> {
    static CREATED: AtomicU64 = AtomicU64::new(0);
    loop {
        let number = CREATED.fetch_add(1, Ordering::Relaxed);
        let hidden = target.with_file_name(format!(".augury-{}-{number}.part", std::process::id()));
        match File::create_new(&hidden) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return Ok((created?, hidden)),
        }
    }
}
