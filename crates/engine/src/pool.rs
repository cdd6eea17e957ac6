//! Works on a sequence of tasks on several threads, and gives the results back in order.
//!
//! Only a few tasks are ever under way, which bounds memory. The work is speculative: when the consumer finds that it
//! rested on something untrue, it names new work, and every task that it has not yet taken is done again.
//! Each task has a flag that asks its work to end early, which it must, since the rest of it may be endless.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Compiled code may recurse as deeply here as on a main thread.
const STACK_SIZE: usize = 16 << 20;
/// Enough that a worker goes on while the consumer waits for a processor or deals with a slow result.
const TASKS_PER_THREAD: usize = 4;
/// Beyond this many, a further thread adds only one task.
const SPARE_TASKS: usize = 24;
/// For work so light that the consumer is always behind.
const FEW_TASKS: usize = 2;

pub struct Pool<T, R> {
    shared: Arc<Shared<T, R>>,
    workers: Vec<JoinHandle<()>>,
}

pub enum Next<T, R> {
    Ready(T, R),
    NotYet,
    End,
}

type Work<T, R> = Arc<dyn Fn(&mut T, &AtomicBool) -> R + Send + Sync>;

struct Shared<T, R> {
    state: Mutex<State<T, R>>,
    for_workers: Condvar,
    for_consumer: Condvar,
}

struct State<T, R> {
    work: Work<T, R>,
    /// Absent while a worker draws from it, which may mean decompressing, and once it has ended.
    source: Option<Box<dyn Iterator<Item = T> + Send>>,
    has_source_ended: bool,
    slots: VecDeque<Slot<T, R>>,
    /// The number of the first slot. Numbers wrap, since a task can be put back in front.
    first: usize,
    capacity: usize,
    is_closed: bool,
    panic: Option<Box<dyn std::any::Any + Send>>,
}

enum Slot<T, R> {
    Waiting(T),
    /// With the flag that asks it to stop.
    Running(Arc<AtomicBool>),
    Done(T, R),
}

impl<T, R> Slot<T, R> {
    /// Asks the task to stop, and tells whether it was running.
    fn stop(&self) -> bool {
        let Slot::Running(must_stop) = self else { return false };
        must_stop.store(true, Ordering::Relaxed);
        true
    }
}

impl<T: Send + 'static, R: Send + 'static> Pool<T, R> {
    /// The first `work` is taken to be light.
    pub fn start(
        threads: usize,
        source: impl Iterator<Item = T> + Send + 'static,
        work: impl Fn(&mut T, &AtomicBool) -> R + Send + Sync + 'static,
    ) -> std::io::Result<Self> {
        let state = State {
            work: Arc::new(work),
            source: Some(Box::new(source)),
            has_source_ended: false,
            slots: VecDeque::new(),
            first: 0,
            capacity: FEW_TASKS,
            is_closed: false,
            panic: None,
        };
        let shared = Shared { state: Mutex::new(state), for_workers: Condvar::new(), for_consumer: Condvar::new() };
        let mut pool = Pool { shared: Arc::new(shared), workers: Vec::new() };
        for _ in 0..threads {
            let shared = pool.shared.clone();
            let builder = thread::Builder::new().name("augury-worker".into()).stack_size(STACK_SIZE);
            pool.workers.push(builder.spawn(move || {
                if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| shared.serve())) {
                    shared.lock().panic = Some(panic);
                    shared.for_consumer.notify_one();
                }
            })?);
        }
        Ok(pool)
    }

    /// The next task with its result, if that comes within `patience`. A worker's panic continues here.
    pub fn next(&self, patience: Duration) -> Next<T, R> {
        let is_pending = |state: &mut State<T, R>| match state.slots.front() {
            _ if state.panic.is_some() => false,
            Some(slot) => !matches!(slot, Slot::Done(..)),
            None => !state.has_source_ended,
        };
        let waited = self.shared.for_consumer.wait_timeout_while(self.shared.lock(), patience, is_pending);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        if is_pending(&mut state) {
            return Next::NotYet;
        }
        if let Some(panic) = state.panic.take() {
            drop(state);
            panic::resume_unwind(panic);
        }
        let Some(Slot::Done(task, result)) = state.slots.pop_front() else { return Next::End };
        state.first = state.first.wrapping_add(1);
        self.shared.for_workers.notify_one();
        Next::Ready(task, result)
    }

    /// Asks for what the next task has so far. If no worker is free to start it, the last that is running makes way.
    pub fn hurry(&self) {
        let state = self.shared.lock();
        match state.slots.front() {
            Some(Slot::Waiting(_)) => state.slots.iter().rev().any(Slot::stop),
            next => next.is_some_and(Slot::stop),
        };
    }

    /// Has as many tasks under way as heavy work needs.
    pub fn widen(&self) {
        self.shared.lock().capacity = self.capacity(false);
        self.shared.for_workers.notify_all();
    }

    fn capacity(&self, is_light: bool) -> usize {
        let threads = self.workers.len();
        if is_light { FEW_TASKS } else { (threads * TASKS_PER_THREAD).min(threads + SPARE_TASKS) }
    }

    /// Has a task done before all others.
    pub fn put_back(&self, task: T) {
        let mut state = self.shared.lock();
        state.slots.push_front(Slot::Waiting(task));
        state.first = state.first.wrapping_sub(1);
        self.shared.for_workers.notify_one();
    }

    /// Discards every result that has not been taken, and has `work` done instead, starting with `first`.
    pub fn start_over(
        &self,
        first: T,
        is_light: bool,
        work: impl Fn(&mut T, &AtomicBool) -> R + Send + Sync + 'static,
    ) {
        // What is discarded is dropped after the lock, since dropping may do anything.
        let mut discarded = Vec::new();
        let mut state = self.shared.lock();
        state.capacity = self.capacity(is_light);
        let _old_work = std::mem::replace(&mut state.work, Arc::new(work));
        for slot in &mut state.slots {
            slot.stop();
            *slot = match std::mem::replace(slot, Slot::Running(Arc::default())) {
                Slot::Done(task, result) => {
                    discarded.push(result);
                    Slot::Waiting(task)
                }
                other => other,
            };
        }
        state.slots.push_front(Slot::Waiting(first));
        state.first = state.first.wrapping_sub(1);
        drop(state);
        self.shared.for_workers.notify_all();
    }
}

impl<T, R> Drop for Pool<T, R> {
    /// Stops the tasks that are running, and waits for them.
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.is_closed = true;
        for slot in &state.slots {
            slot.stop();
        }
        drop(state);
        self.shared.for_workers.notify_all();
        for worker in self.workers.drain(..) {
            worker.join().expect("a worker catches its panics");
        }
    }
}

impl<T, R> Shared<T, R> {
    fn lock(&self) -> MutexGuard<'_, State<T, R>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        let mut state = self.lock();
        while !state.is_closed {
            if let Some((number, mut task, must_stop)) = state.claim() {
                let work = state.work.clone();
                drop(state);
                let result = work(&mut task, &must_stop);
                state = self.lock();
                let index = number.wrapping_sub(state.first);
                if Arc::ptr_eq(&work, &state.work) {
                    state.slots[index] = Slot::Done(task, result);
                    if index == 0 {
                        self.for_consumer.notify_one();
                    }
                } else {
                    state.slots[index] = Slot::Waiting(task);
                    drop(state);
                    drop((result, work));
                    state = self.lock();
                }
            } else if state.slots.len() < state.capacity
                && let Some(mut source) = state.source.take()
            {
                drop(state);
                let task = source.next();
                state = self.lock();
                if let Some(task) = task {
                    state.slots.push_back(Slot::Waiting(task));
                    state.source = Some(source);
                    self.for_workers.notify_one();
                } else {
                    state.has_source_ended = true;
                    self.for_consumer.notify_one();
                }
            } else {
                state = self.for_workers.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }
}

impl<T, R> State<T, R> {
    /// The first task that waits, with the number of its slot and its flag.
    fn claim(&mut self) -> Option<(usize, T, Arc<AtomicBool>)> {
        let index = self.slots.iter().position(|slot| matches!(slot, Slot::Waiting(_)))?;
        let must_stop = Arc::<AtomicBool>::default();
        let Slot::Waiting(task) = std::mem::replace(&mut self.slots[index], Slot::Running(must_stop.clone())) else {
            return None;
        };
        Some((self.first.wrapping_add(index), task, must_stop))
    }
}
