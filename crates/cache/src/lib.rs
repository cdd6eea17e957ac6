//! A folder of compiled code, named by a digest of all that the code was made from.
//!
//! ```text
//! <folder>/<shelf>/<key>.unit = FORMAT, the SHA-256 of key and contents, contents
//! ```
//!
//! An entry is renamed into place, so there are no locks. It is not synced, since one that is torn fails its checksum.
//! Each shelf is bounded by itself, so a writer lists only a small part of the cache. What is in an entry gets run, so
//! only a file that is the user's own is read, and only from folders that nobody else can write to.

mod processor;

use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use processor::processor;
use sha2::{Digest, Sha256};

const FORMAT: &[u8] = b"augury 1";
const SHELVES: u8 = 64;
const SHELF_SIZE: u64 = 2 << 20;
/// The most bytes that a cache takes.
pub const CAPACITY: u64 = SHELVES as u64 * SHELF_SIZE;
/// A file takes whole blocks of the disk.
const BLOCK: u64 = 4096;
/// An entry's time of change tells when it was last used, to within this.
const PRECISION_OF_USE: Duration = Duration::from_secs(3600);

pub struct Key([u8; 32]);

impl Key {
    pub fn of(sources: &[&[u8]]) -> Key {
        let mut digest = Sha256::new();
        for source in [FORMAT, env!("CARGO_PKG_VERSION").as_bytes()].iter().chain(sources) {
            digest.update(source.len().to_le_bytes());
            digest.update(source);
        }
        Key(digest.finalize().into())
    }

    fn header_for(&self, contents: &[u8]) -> Vec<u8> {
        [FORMAT, &Sha256::new().chain_update(self.0).chain_update(contents).finalize()].concat()
    }

    fn name(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
}

pub struct Entry {
    pub path: PathBuf,
    pub size: u64,
    used_at: SystemTime,
}

impl Cache {
    /// None if there is no entry that can be trusted.
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let shelf = self.shelf(key.0[0]);
        check_private(&self.folder).and_then(|()| check_private(&shelf)).ok()?;
        // Opening a named pipe must not wait for a writer.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let mut file = OpenOptions::new().read(true).custom_flags(flags).open(shelf.join(key.name() + ".unit")).ok()?;
        let facts = file.metadata().ok().filter(|it| it.is_file() && is_private(it) && it.len() <= SHELF_SIZE)?;
        let mut header = Vec::new();
        file.read_to_end(&mut header).ok().filter(|&length| length >= FORMAT.len() + 32)?;
        let contents = header.split_off(FORMAT.len() + 32);
        if facts.modified().ok()?.elapsed().ok().is_none_or(|age| age > PRECISION_OF_USE) {
            let _may_be_read_only = file.set_modified(SystemTime::now());
        }
        (header == key.header_for(&contents)).then_some(contents)
    }

    /// Makes room by removing the entries that have not been used for longest.
    pub fn put(&self, key: &Key, contents: &[u8]) -> io::Result<()> {
        let (shelf, bytes) = (self.shelf(key.0[0]), [&key.header_for(contents), contents].concat());
        if bytes.len() as u64 > SHELF_SIZE {
            return Err(ErrorKind::FileTooLarge.into());
        }
        for folder in [&self.folder, &shelf] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            check_private(folder)?;
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let draft = shelf.join(format!("{}.{}-{now}.draft", key.name(), std::process::id()));
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        let written = file.write_all(&bytes).and_then(|()| fs::rename(&draft, shelf.join(key.name() + ".unit")));
        written.inspect_err(|_| drop(fs::remove_file(&draft)))?;

        let (mut entries, mut size) = (entries_on(&shelf), 0);
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used_at));
        for entry in entries {
            size += entry.size;
            if size > SHELF_SIZE {
                let _another_writer_may_have = fs::remove_file(entry.path);
            }
        }
        Ok(())
    }

    /// The files that a cache has made. The folder may hold others.
    pub fn entries(&self) -> Vec<Entry> {
        (0..SHELVES).flat_map(|number| entries_on(&self.shelf(number))).collect()
    }

    /// Why the folder or a part of it is not used. One that does not exist yet is fine.
    pub fn objection(&self) -> Option<(PathBuf, io::Error)> {
        let folders = [self.folder.clone()].into_iter().chain((0..SHELVES).map(|number| self.shelf(number)));
        let mut errors = folders.filter_map(|folder| check_private(&folder).err().map(|error| (folder, error)));
        errors.find(|(_, error)| error.kind() != ErrorKind::NotFound)
    }

    fn shelf(&self, number: u8) -> PathBuf {
        self.folder.join(format!("{:02x}", number % SHELVES))
    }
}

/// With the drafts, so that one which a killed writer has left is removed in its turn.
fn entries_on(shelf: &Path) -> Vec<Entry> {
    let entry = |file: fs::DirEntry| {
        let (name, facts) = (file.file_name().into_string().ok()?, file.metadata().ok()?);
        let (key, rest) = name.split_at_checked(64)?;
        let is_ours = key.bytes().all(|byte| byte.is_ascii_hexdigit()) && (rest == ".unit" || rest.ends_with(".draft"));
        let (size, used_at) = (facts.len().max(1).next_multiple_of(BLOCK), facts.modified().ok()?);
        (is_ours && !facts.is_dir()).then(|| Entry { path: file.path(), size, used_at })
    };
    fs::read_dir(shelf).into_iter().flatten().flatten().filter_map(entry).collect()
}

fn check_private(folder: &Path) -> io::Result<()> {
    match fs::metadata(folder)? {
        facts if !facts.is_dir() => Err(io::Error::other("it is not a folder")),
        facts if !is_private(&facts) => Err(io::Error::other("another user owns it or can write to it")),
        _ => Ok(()),
    }
}

fn is_private(facts: &Metadata) -> bool {
    // SAFETY: it has no preconditions.
    facts.uid() == unsafe { libc::geteuid() } && facts.mode() & 0o022 == 0
}
