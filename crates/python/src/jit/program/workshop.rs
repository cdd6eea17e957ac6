//! The process that has LLVM, and the cache in front of it.
//!
//! In the program's own process, importing llvmlite would hold the GIL for 50 ms and could meet the program's files in
//! the place of standard modules, and the program could not end during a compilation.
//!
//! A request is a byte for "thorough", a length of four bytes and LLVM IR. An answer is a byte for "succeeded", a
//! length, and object code or a message.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;

use augury_cache::Key;
use augury_codegen::Module;
use augury_tracer::code::Refusal;
use pyo3::prelude::*;

use crate::jit::caching;

pub struct Workshop {
    command: Vec<OsString>,
    line: RefCell<Option<Line>>,
    /// Those that have no answer yet.
    orders: RefCell<VecDeque<Order>>,
}

/// Where the answer goes, the request, and its key in the cache.
type Order = (Ticket, Vec<u8>, Option<Key>);

pub type Ticket = Rc<RefCell<Option<Result<Vec<u8>, Refusal>>>>;

struct Line {
    socket: Option<UnixStream>,
    /// The process that has opened it, and the socket's inode.
    identity: (u32, u64),
    /// How much of the first order has been sent, and what has come of its answer.
    sent: usize,
    received: Vec<u8>,
}

const HEADER: usize = 5;

impl Workshop {
    pub fn new(command: Vec<OsString>) -> Workshop {
        Workshop { command, line: RefCell::default(), orders: RefCell::default() }
    }

    /// Starts the process, unless it runs. A failure shows when an order is collected.
    pub fn open(&self) {
        let mut line = self.line.borrow_mut();
        if !line.as_ref().is_some_and(Line::is_ours) {
            *line = Line::open(&self.command).ok();
        }
    }

    /// Code for an executable gets all of LLVM's passes, and is for another processor than the cache's.
    pub fn order(&self, py: Python<'_>, module: &Module, is_for_executable: bool) -> PyResult<Ticket> {
        let (cache, is_thorough) =
            (caching::cache().filter(|_| !is_for_executable), module.is_heavy || is_for_executable);
        let key = cache.as_ref().map(|_| caching::key_of(py, &module.text, is_thorough)).transpose()?;
        let found = cache.zip(key.as_ref()).and_then(|(cache, key)| cache.get(key));
        let ticket = Rc::new(RefCell::new(found.map(Ok)));
        if ticket.borrow().is_none() {
            let request =
                [&[is_thorough.into()][..], &(module.text.len() as u32).to_le_bytes(), module.text.as_bytes()];
            self.orders.borrow_mut().push_back((ticket.clone(), request.concat(), key));
        }
        Ok(ticket)
    }

    pub fn collect(&self, ticket: &Ticket, waits: bool) -> Option<Result<Vec<u8>, Refusal>> {
        while ticket.borrow().is_none() {
            self.open();
            let mut orders = self.orders.borrow_mut();
            let exchange = |line: &mut Line| line.exchange(&orders.front().expect("the ticket has an order").1, waits);
            let answer = match self.line.borrow_mut().as_mut().map(exchange) {
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => return None,
                Some(Ok(answer)) => answer,
                _ => Err("LLVM could not be started".into()),
            };
            let (first, _, key) = orders.pop_front().expect("it was just used");
            if let (Some(cache), Some(key), Ok(object_code)) = (caching::cache(), key, &answer) {
                let _failing_costs_only_time = cache.put(&key, object_code);
            }
            first.replace(Some(answer));
        }
        ticket.take()
    }
}

impl Line {
    fn open(command: &[OsString]) -> io::Result<Line> {
        let (socket, theirs) = UnixStream::pair()?;
        // The shell ends at once, so the program has no child that `os.wait` could find.
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"exec 3<&0; "$@" <&3 &"#, "sh"]).args(command).process_group(0);
        let _the_program_may_ignore_children =
            shell.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait();
        let identity = identity(&socket).ok_or(ErrorKind::NotFound)?;
        Ok(Line { socket: Some(socket), identity, sent: 0, received: Vec::new() })
    }

    /// The program may have forked, or closed the descriptor and opened a file of its own there.
    fn is_ours(&self) -> bool {
        self.socket.as_ref().and_then(identity) == Some(self.identity)
    }

    /// Goes on with a request and its answer.
    fn exchange(&mut self, request: &[u8], waits: bool) -> io::Result<Result<Vec<u8>, Refusal>> {
        let mut socket = self.socket.as_ref().expect("it has a socket until it is dropped");
        socket.set_nonblocking(!waits)?;
        loop {
            let length = self.received.get(1..HEADER).map(|bytes| u32::from_le_bytes(bytes.try_into().expect("four")));
            if length.is_some_and(|length| self.received.len() >= HEADER + length as usize) {
                let (has_succeeded, body) = (self.received[0] != 0, self.received.split_off(HEADER));
                (self.sent, self.received) = (0, Vec::new());
                return Ok(if has_succeeded { Ok(body) } else { Err(String::from_utf8_lossy(&body).as_ref().into()) });
            }
            let mut piece = [0; 1 << 14];
            let moved = match &request[self.sent..] {
                [] => socket.read(&mut piece).inspect(|&count| self.received.extend(&piece[..count])),
                rest => socket.write(rest).inspect(|count| self.sent += count),
            };
            match moved {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.socket.as_ref().and_then(identity).is_none_or(|(_, inode)| inode != self.identity.1) {
            std::mem::forget(self.socket.take());
        }
    }
}

fn identity(socket: &UnixStream) -> Option<(u32, u64)> {
    let mut facts = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the facts are read only if they were written.
    unsafe {
        (libc::fstat(socket.as_raw_fd(), facts.as_mut_ptr()) == 0)
            .then(|| (std::process::id(), facts.assume_init().st_ino))
    }
}
