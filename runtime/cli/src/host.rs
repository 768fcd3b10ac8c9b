//! Starts the threads that run the Workers. Each has a scheduler, an isolate for each Worker and
//! its share of the connections.

use std::net::TcpListener;
use std::sync::{Arc, Barrier, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use solid_engine::shard::{Node, Scheduler, Work, WorkerGuest};
use solid_isolate::{Code, Isolate, Shared, StartError};
use solid_server::{Acceptor, Arrivals, Network, ServeOptions};
use tokio::sync::{mpsc as async_mpsc, oneshot, watch};

/// Well above V8's own limit of about 1 MB, so that deep recursion is a `RangeError` and never a crash.
pub const STACK_BYTES: usize = 16 * 1024 * 1024;
/// How long a stop waits for objects' timers and streams, which may never end.
const BACKGROUND_GRACE: Duration = Duration::from_secs(5);
/// What is left for `waitUntil` and close handlers when connections have used up the grace.
const LAST_GRACE: Duration = Duration::from_secs(1);
const WORK_CHECK_INTERVAL: Duration = Duration::from_millis(5);
const MEMORY_RETURN_INTERVAL: Duration = Duration::from_secs(2);

/// How objects in memory get new code.
#[derive(Clone, Copy)]
pub enum Switch {
    AtOnce,
    Gradually,
}

/// Threads switch together, so that none calls a class that another does not have yet.
type Approval = (Switch, Arc<Barrier>);

/// With the place of the Worker that did not start.
type LoadFailure = (usize, StartError);

enum Order {
    /// Evaluate the code, report, and switch to it if `approved` then says so.
    Deploy {
        workers: Vec<Arc<Code>>,
        builtin: Arc<Code>,
        loaded: mpsc::Sender<Result<(), LoadFailure>>,
        approved: oneshot::Receiver<Approval>,
    },
    Listen(Arrivals, ServeOptions),
    /// Begin nothing new, and wait for the connections to end.
    Drain,
    Report(mpsc::Sender<Work>),
    Stop,
}

pub struct Host {
    orders: Vec<async_mpsc::UnboundedSender<Order>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    stopping: watch::Sender<bool>,
}

/// Code that has started on every thread. Dropping it changes nothing.
pub struct Loaded<'host> {
    approvals: Vec<oneshot::Sender<Approval>>,
    /// Keeps a stop from ending only some of the threads that are to meet.
    _threads: MutexGuard<'host, Vec<JoinHandle<()>>>,
}

impl Loaded<'_> {
    pub fn switch(self, how: Switch) {
        let meeting = Arc::new(Barrier::new(self.approvals.len()));
        self.approvals.into_iter().for_each(|approval| _ = approval.send((how, meeting.clone())));
    }
}

impl Host {
    /// Returns at once. The threads prepare their first isolates meanwhile.
    pub fn start(node: &Arc<Node>, threads: usize) -> std::io::Result<Self> {
        let stopping = watch::Sender::new(false);
        let spawn = |index| {
            let (orders, received) = async_mpsc::unbounded_channel();
            let node = node.clone();
            let builder = std::thread::Builder::new().name(format!("worker-{index}")).stack_size(STACK_BYTES);
            let thread = builder.spawn(move || {
                let runtime =
                    tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default());
                runtime.expect("a thread can have a runtime").block_on(run_thread(node, index, received));
            })?;
            Ok((orders, thread))
        };
        let (orders, threads) = (0..threads).map(spawn).collect::<std::io::Result<_>>()?;
        Ok(Self { orders, threads: Mutex::new(threads), stopping })
    }

    pub fn load(&self, workers: Vec<Code>, shared: &Shared) -> Result<Loaded<'_>, LoadFailure> {
        let threads = self.threads.lock();
        let workers: Vec<_> = workers.into_iter().map(Arc::new).collect();
        let (builtin, (loaded, reports)) = (Arc::new(Code::builtin(shared.clone())), mpsc::channel());
        let order = |orders: &async_mpsc::UnboundedSender<Order>| {
            let (approval, approved) = oneshot::channel();
            _ = orders.send(Order::Deploy {
                workers: workers.clone(),
                builtin: builtin.clone(),
                loaded: loaded.clone(),
                approved,
            });
            approval
        };
        let approvals: Vec<_> = self.orders.iter().map(order).collect();
        drop(loaded);
        reports.iter().take(approvals.len()).collect::<Result<(), _>>()?;
        Ok(Loaded { approvals, _threads: threads })
    }

    /// Holds for code that is loaded later, too.
    pub fn start_no_alarms(&self) {
        self.orders.iter().for_each(|orders| _ = orders.send(Order::Drain));
    }

    pub fn listen(&self, listeners: Vec<TcpListener>, options: &ServeOptions) -> std::io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _entered = runtime.enter();
        let mut acceptor = Acceptor::new(listeners, options.limits.connections)?;
        for orders in &self.orders {
            _ = orders.send(Order::Listen(acceptor.add_thread(), options.clone()));
        }
        let mut stopping = self.stopping.subscribe();
        let accepting = acceptor.run(async move { _ = stopping.wait_for(|stopping| *stopping).await });
        std::thread::Builder::new().name("accept".into()).spawn(move || runtime.block_on(accepting)).map(drop)
    }

    /// Gives work under way `grace` to finish. Afterwards every commit has been submitted.
    pub fn stop(&self, grace: Duration) {
        let asked = Instant::now();
        self.stopping.send_replace(true);
        let mut threads = self.threads.lock();
        self.orders.iter().for_each(|orders| _ = orders.send(Order::Drain));
        // No thread ends before all are done, since any may have an object that another needs.
        let mut earlier = self.work();
        let drained = Instant::now();
        let deadline = (asked + grace).max(drained + LAST_GRACE);
        while Instant::now() < deadline {
            std::thread::sleep(WORK_CHECK_INTERVAL);
            // One look could miss a call on its way between two threads.
            let now = self.work();
            match now.max(std::mem::replace(&mut earlier, now)) {
                Work::None => break,
                Work::Background if drained.elapsed() >= BACKGROUND_GRACE => break,
                _ => {}
            }
        }
        self.orders.iter().for_each(|orders| _ = orders.send(Order::Stop));
        threads.drain(..).for_each(|thread| _ = thread.join());
    }

    fn work(&self) -> Work {
        let (report, reports) = mpsc::channel();
        self.orders.iter().for_each(|orders| _ = orders.send(Order::Report(report.clone())));
        drop(report);
        reports.iter().max().unwrap_or(Work::None)
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }
}

async fn run_thread(node: Arc<Node>, index: usize, mut orders: async_mpsc::UnboundedReceiver<Order>) {
    let network = Network::new();
    let scheduler = std::rc::Rc::new(Scheduler::new(&node, index, move |call| network.call(call)));
    let running = scheduler.clone();
    tokio::task::spawn_local(async move { running.run().await });
    tokio::task::spawn_local(return_free_memory());

    let mut spare = Some(Isolate::new(scheduler.shard()));
    let mut servers = Vec::new();
    while let Some(order) = orders.recv().await {
        match order {
            Order::Deploy { workers, builtin, loaded, approved } => {
                let load = |(place, code): (usize, Arc<Code>)| -> Result<WorkerGuest, LoadFailure> {
                    let isolate = spare.take().unwrap_or_else(|| Isolate::new(scheduler.shard()));
                    let isolate = isolate.and_then(|isolate| isolate.load(code.clone()));
                    Ok((Box::new(isolate.map_err(|cause| (place, cause))?), code.namespace_ids()))
                };
                let guests: Result<Vec<_>, _> = workers.into_iter().enumerate().map(load).collect();
                _ = loaded.send(guests.as_ref().map(drop).map_err(Clone::clone));
                if let (Ok(guests), Ok((how, meeting))) = (guests, approved.await) {
                    let recipe = Isolate::recipe(scheduler.shard(), builtin.clone());
                    scheduler.set_builtin_classes(recipe, builtin.namespace_ids());
                    meeting.wait();
                    match how {
                        Switch::AtOnce => scheduler.install(guests),
                        Switch::Gradually => scheduler.install_gradually(guests),
                    }
                }
            }
            Order::Listen(arrivals, options) => {
                let node = node.clone();
                let deliver = move |request| node.call_worker(index, request);
                servers.push(tokio::task::spawn_local(solid_server::serve(arrivals, options, deliver)));
            }
            Order::Drain => {
                scheduler.start_no_more_alarms();
                for server in servers.drain(..) {
                    _ = server.await;
                }
            }
            Order::Report(report) => _ = report.send(scheduler.work()),
            Order::Stop => break,
        }
    }
}

/// The allocator gives freed memory back only in the course of later calls, which an idle thread does not make.
async fn return_free_memory() {
    loop {
        tokio::time::sleep(MEMORY_RETURN_INTERVAL).await;
        mimalloc::collect(false);
    }
}
