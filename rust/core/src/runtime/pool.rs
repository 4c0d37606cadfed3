//! Threads that can be interrupted and that survive a fork.
//!
//! Callers cut their work into tasks by its size alone and combine the results in order, so the
//! number of threads never changes a bit.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Waking a thread costs about as much as visiting this many rows.
const WAKE_COST: usize = 40_000;
/// A task of many small jobs visits about this many rows.
pub const TASK_COST: usize = 20_000;
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
const SPIN_LIMIT: Duration = Duration::from_micros(200);

/// The threads that `n_jobs` asks for. Negative values count down from all cores, at -1.
pub fn thread_count(n_jobs: Option<isize>) -> usize {
    let limit = |name| {
        let text = std::env::var(name).ok()?;
        text.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
    };
    match n_jobs {
        Some(count) if count > 0 => count.unsigned_abs(),
        Some(count) => cores().saturating_add_signed(count + 1).max(1),
        None => {
            (limit("RAYON_NUM_THREADS").or_else(|| limit("OMP_NUM_THREADS"))).unwrap_or_else(cores)
        }
    }
}

/// The cores that this process may use. Counting them reads files, so each process counts once.
fn cores() -> usize {
    // The process's id in the high half, and its count in the low. A lock could be held at a fork.
    static COUNTED: AtomicU64 = AtomicU64::new(0);
    let process = u64::from(std::process::id());
    let counted = COUNTED.load(Ordering::Relaxed);
    if counted >> 32 == process {
        return counted as u32 as usize;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    COUNTED.store(process << 32 | cores as u64, Ordering::Relaxed);
    cores
}

pub struct Workers<'a> {
    threads: usize,
    watch: &'a dyn Fn(f64) -> Result<()>,
    watched: Cell<Instant>,
}

impl<'a> Workers<'a> {
    /// `watch` runs on the calling thread ten times a second, with the share of the tasks that have
    /// begun. An error from it stops the work.
    pub fn new(threads: usize, watch: &'a dyn Fn(f64) -> Result<()>) -> Self {
        let watched = Cell::new(Instant::now());
        Self { threads, watch, watched }
    }

    pub fn unwatched(threads: usize) -> Self {
        Self::new(threads, &|_| Ok(()))
    }

    /// Runs `work` on each task, with one `state` for each thread, until the first error.
    ///
    /// `cost` is about the number of rows that all tasks visit together.
    pub fn run<Task, State>(
        &self,
        cost: usize,
        tasks: impl ExactSizeIterator<Item = Task> + Send,
        state: impl Fn() -> State + Sync,
        work: impl Fn(&mut State, Task) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = tasks.len();
        let queue = Mutex::new((tasks.enumerate(), None::<Error>));
        let next = || match &mut *lock(&queue) {
            (tasks, None) => tasks.next(),
            _ => None,
        };
        let drain = |before: &dyn Fn(usize) -> Result<()>| {
            let mut own = None;
            while let Some((index, task)) = next() {
                let own = own.get_or_insert_with(&state);
                if let Err(error) = before(index).and_then(|()| work(own, task)) {
                    let failure = &mut lock(&queue).1;
                    if failure.is_none() || error == Error::Interrupted {
                        *failure = Some(error);
                    }
                }
            }
        };
        let helpers = self.threads.min(count).min(cost / WAKE_COST).saturating_sub(1);
        with_helpers(helpers, &|| drain(&|_| Ok(())), &|| {
            drain(&|index| self.report(index as f64 / count as f64));
        });
        lock(&queue).1.take().map_or(Ok(()), Err)
    }

    /// Like [`Self::run`], and returns each task's result, in order.
    pub fn map<Task, State, Output: Send>(
        &self,
        cost: usize,
        tasks: impl ExactSizeIterator<Item = Task> + Send,
        state: impl Fn() -> State + Sync,
        work: impl Fn(&mut State, Task) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let mut outputs: Vec<_> = (0..tasks.len()).map(|_| None).collect();
        self.run(cost, tasks.zip(&mut outputs), state, |state, (task, output)| {
            work(state, task).map(|result| *output = Some(result))
        })?;
        Ok(outputs.into_iter().flatten().collect())
    }

    fn report(&self, share: f64) -> Result<()> {
        if self.watched.get().elapsed() < WATCH_INTERVAL {
            return Ok(());
        }
        self.watched.set(Instant::now());
        (self.watch)(share)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `help` on `helpers` other threads, while the calling thread runs `lead`.
fn with_helpers(helpers: usize, help: &(dyn Fn() + Sync), lead: &dyn Fn()) {
    // Each call borrows a whole pool, so that a short call never waits behind a long one.
    static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());
    if helpers == 0 {
        return lead();
    }
    let process = std::process::id();
    let idle = lock(&IDLE).pop();
    let pool = match idle {
        Some((owner, pool)) if owner != process => {
            // Its threads stayed in the parent of a fork, so dropping it could hang.
            std::mem::forget(pool);
            None
        }
        Some((_, pool)) if pool.current_num_threads() >= helpers => Some(pool),
        _ => None,
    };
    let Some(pool) = pool.or_else(|| ThreadPoolBuilder::new().num_threads(helpers).build().ok())
    else {
        return lead();
    };
    let busy = AtomicUsize::new(helpers);
    pool.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                help();
                busy.fetch_sub(1, Ordering::Relaxed);
            });
        }
        lead();
        // The last task usually ends sooner than this thread could sleep and wake.
        let start = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && start.elapsed() < SPIN_LIMIT {
            std::hint::spin_loop();
        }
    });
    lock(&IDLE).push((process, pool));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order() {
        let squares = Workers::unwatched(4).map(usize::MAX, 0..999, || (), |(), i| Ok(i * i));
        assert_eq!(squares, Ok((0..999).map(|i| i * i).collect()));
    }

    #[test]
    fn the_watcher_stops_the_work() {
        let workers = Workers::new(2, &|_| Err(Error::Interrupted));
        assert_eq!(
            workers.run(usize::MAX, 0..usize::MAX, || (), |(), _| Ok(())),
            Err(Error::Interrupted)
        );
    }
}
