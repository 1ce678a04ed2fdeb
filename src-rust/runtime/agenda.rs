//! Hands out tasks that wait for each other, the most urgent first.

use std::{
    collections::BinaryHeap,
    sync::{
        Condvar, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::crew::{GRIP, NAP, locked, watch};

pub trait Task {
    /// The positions of the tasks that wait for this one. They all come later.
    fn followers(&self) -> &[u32];

    fn urgency(&self) -> u32;
}

#[derive(Default)]
struct Queue {
    ready: BinaryHeap<(u32, u32)>,
    /// For each task: how many it still waits for.
    waits: Vec<u32>,
    /// The tasks that no lane has begun, or 0 once a lane has given up.
    left: usize,
    sleepers: usize,
}

/// A lane waits only for tasks that others have begun, so one lane alone can do them all.
pub struct Agenda<'a, T> {
    tasks: &'a [T],
    queue: Mutex<Queue>,
    /// Whether a task is ready or none is left, for lanes to watch without the lock.
    has_news: AtomicBool,
    news: Condvar,
}

/// Lets the other lanes go when one leaves, be it by an error or a panic.
struct Leaving<'a, 'tasks, T: Task>(&'a Agenda<'tasks, T>);

impl<T: Task> Drop for Leaving<'_, '_, T> {
    fn drop(&mut self) {
        let mut queue = locked(&self.0.queue);
        queue.left = 0;
        self.0.announce(&queue);
    }
}

impl<'a, T: Task> Agenda<'a, T> {
    pub const BYTES_PER_TASK: usize = 12;

    pub fn new(tasks: &'a [T]) -> Self {
        let mut waits = vec![0; tasks.len()];
        (tasks.iter().flat_map(T::followers)).for_each(|&at| waits[at as usize] += 1);
        let mut ready = BinaryHeap::with_capacity(tasks.len());
        let first = (0..).zip(tasks).filter(|&(at, _)| waits[at as usize] == 0);
        ready.extend(first.map(|(at, task)| (task.urgency(), at)));
        let queue = Queue {
            ready,
            waits,
            left: tasks.len(),
            sleepers: 0,
        };
        Self {
            tasks,
            queue: queue.into(),
            has_news: true.into(),
            news: Condvar::new(),
        }
    }

    /// Runs tasks until all have been begun. `idle` is called now and then during a long wait.
    pub fn work<E>(
        &self,
        mut run: impl FnMut(&T) -> Result<(), E>,
        idle: impl Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        let _leaving = Leaving(self);
        let mut queue = locked(&self.queue);
        while queue.left > 0 {
            let next = queue.ready.pop();
            queue.left -= usize::from(next.is_some());
            self.announce(&queue);
            drop(queue);
            let mut followers = &[][..];
            if let Some(task) = next.map(|(_, at)| &self.tasks[at as usize]) {
                run(task)?;
                followers = task.followers();
            } else if !watch(GRIP, || self.has_news.load(Relaxed)) {
                self.nap();
                idle()?;
            }
            queue = locked(&self.queue);
            for &at in followers {
                queue.waits[at as usize] -= 1;
                if queue.waits[at as usize] == 0 {
                    queue.ready.push((self.tasks[at as usize].urgency(), at));
                }
            }
        }
        Ok(())
    }

    fn announce(&self, queue: &Queue) {
        let has_news = queue.left == 0 || !queue.ready.is_empty();
        self.has_news.store(has_news, Relaxed);
        // The lane that wakes passes on whatever news is left.
        if has_news && queue.sleepers > 0 {
            self.news.notify_one();
        }
    }

    fn nap(&self) {
        let mut queue = locked(&self.queue);
        queue.sleepers += 1;
        let sleeps = |_: &mut Queue| !self.has_news.load(Relaxed);
        drop(self.news.wait_timeout_while(queue, NAP, sleeps));
        locked(&self.queue).sleepers -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::{panic::catch_unwind, sync::atomic::AtomicUsize};

    use super::*;
    use crate::runtime::{Control, Workers};

    /// Its position, and its followers.
    impl Task for (u32, Vec<u32>) {
        fn followers(&self) -> &[u32] {
            &self.1
        }

        fn urgency(&self) -> u32 {
            self.0 % 7
        }
    }

    /// Runs tasks on four lanes, and returns the lanes' outcomes.
    fn work(
        tasks: &[(u32, Vec<u32>)],
        threads: usize,
        run: impl Fn(u32) -> Result<(), u32> + Sync,
    ) -> Vec<Result<(), u32>> {
        let agenda = Agenda::new(tasks);
        let lane = |_| agenda.work(|task| run(task.0), || Ok(()));
        Workers::new(Some(threads)).lanes(4, &Control::default(), lane)
    }

    #[test]
    fn each_task_runs_once_and_before_its_followers() {
        let mut random = fastrand::Rng::with_seed(1);
        let task = |at| {
            (
                at,
                Vec::from_iter((at + 1..200).filter(|_| random.u8(..40) == 0)),
            )
        };
        let tasks = Vec::from_iter((0..200).map(task));
        for threads in 1..=4 {
            let order = Mutex::new(Vec::new());
            let note = |at| {
                std::thread::yield_now();
                locked(&order).push(at);
                Ok(())
            };
            assert_eq!(work(&tasks, threads, note), [Ok(()); 4]);
            let order = order.into_inner().unwrap();
            let place = |task: u32| order.iter().position(|&at| at == task).unwrap();
            assert_eq!(order.len(), tasks.len());
            for (at, followers) in &tasks {
                let own = place(*at);
                assert!(followers.iter().all(|&next| own < place(next)));
            }
        }
    }

    #[test]
    fn an_error_or_a_panic_lets_all_lanes_go() {
        let (chain, runs) = ([(0, vec![1]), (1, vec![])], AtomicUsize::new(0));
        let fail = |at| {
            runs.fetch_add(1, Relaxed);
            std::thread::sleep(2 * NAP);
            Err(at)
        };
        assert!(work(&chain, 4, fail).contains(&Err(0)));
        assert_eq!(runs.into_inner(), 1);
        assert!(catch_unwind(|| work(&chain, 4, |_| panic!("on purpose"))).is_err());
    }
}
