//! A file that may be a pipe or a terminal, and so may keep a thread waiting for ever.
//!
//! The standard library tries again when a signal cuts a call short. So no call here blocks: the thread waits in short
//! turns, and asks a [`Watch`] between them.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TURN: Duration = Duration::from_millis(20);

/// Tells whether to give up, which makes the read or the write fail. Once it has said so, it must go on saying so.
pub type Watch = Arc<dyn Fn() -> bool + Send + Sync>;

pub(crate) struct Watched {
    pub file: Arc<File>,
    watch: Watch,
    last_asked: Instant,
}

impl Watched {
    pub(crate) fn new(file: File, watch: Watch) -> Watched {
        Watched { file: Arc::new(file), watch, last_asked: Instant::now() }
    }

    /// Opening a named pipe for writing waits for a reader, and opening a leased file for its holder.
    pub(crate) fn open(path: &Path, options: &mut OpenOptions, watch: &Watch) -> io::Result<Watched> {
        let is_early = |error: &io::Error| match error.raw_os_error() {
            Some(libc::ENXIO) => path.metadata().is_ok_and(|facts| facts.file_type().is_fifo()),
            _ => error.kind() == ErrorKind::WouldBlock,
        };
        loop {
            match options.custom_flags(libc::O_NONBLOCK).open(path) {
                Err(error) if is_early(&error) => ask(watch).map(|()| std::thread::sleep(TURN))?,
                opened => return Ok(Watched::new(opened?, watch.clone())),
            }
        }
    }

    /// The wait comes first, since a named pipe that has had no writer yet reads as empty.
    fn when_ready(&mut self, events: i16, mut transfer: impl FnMut(&File) -> io::Result<usize>) -> io::Result<usize> {
        let mut wanted = libc::pollfd { fd: self.file.as_raw_fd(), events, revents: 0 };
        loop {
            if self.last_asked.elapsed() >= TURN {
                ask(&self.watch)?;
                self.last_asked = Instant::now();
            }
            // SAFETY: there is one entry, as the count says.
            if unsafe { libc::poll(&raw mut wanted, 1, TURN.as_millis() as i32) } > 0 {
                match transfer(&self.file) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    done => return done,
                }
            }
        }
    }
}

fn ask(watch: &Watch) -> io::Result<()> {
    if watch() { Err(io::Error::other("the wait for it was given up")) } else { Ok(()) }
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(libc::POLLIN, |mut file| file.read(buffer))
    }
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(libc::POLLOUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
