//! Starts the threads that run a Worker. Each has a scheduler, an isolate and its share of the connections.

use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use solid_engine::shard::{Node, Scheduler};
use solid_isolate::{Code, Isolate, StartError};
use solid_protocol::NamespaceId;
use solid_server::{Acceptor, Arrivals, Network, ServeOptions};
use tokio::sync::{mpsc as async_mpsc, oneshot, watch};

/// Well above V8's own limit of about 1 MB, so that deep recursion is a `RangeError` and never a crash.
const STACK_BYTES: usize = 16 * 1024 * 1024;
/// How long `waitUntil` work and alarm handlers may go on after the last connection has closed.
const QUIET_GRACE: Duration = Duration::from_secs(1);

enum Order {
    /// Evaluate the code, report, and switch to it if `approved` then says so.
    Deploy {
        code: Arc<Code>,
        loaded: mpsc::Sender<Result<(), StartError>>,
        approved: oneshot::Receiver<()>,
    },
    Listen(Arrivals, ServeOptions),
    Stop,
}

pub struct Host {
    orders: Vec<async_mpsc::UnboundedSender<Order>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    stopping: watch::Sender<bool>,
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

    /// Switches every thread to `code`, or none if it fails to start.
    pub fn deploy(&self, code: Code) -> Result<(), StartError> {
        let (code, (loaded, reports)) = (Arc::new(code), mpsc::channel());
        let order = |orders: &async_mpsc::UnboundedSender<Order>| {
            let (approval, approved) = oneshot::channel();
            _ = orders.send(Order::Deploy { code: code.clone(), loaded: loaded.clone(), approved });
            approval
        };
        let approvals: Vec<_> = self.orders.iter().map(order).collect();
        drop(loaded);
        reports.iter().take(approvals.len()).collect::<Result<(), _>>()?;
        approvals.into_iter().for_each(|approval| _ = approval.send(()));
        Ok(())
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

    /// Lets requests under way finish. Afterwards every commit has been submitted.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
        self.orders.iter().for_each(|orders| _ = orders.send(Order::Stop));
        self.threads.lock().drain(..).for_each(|thread| _ = thread.join());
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

    let mut spare = Some(Isolate::new(scheduler.shard()));
    let mut servers = Vec::new();
    while let Some(order) = orders.recv().await {
        match order {
            Order::Deploy { code, loaded, approved } => {
                let isolate = spare.take().unwrap_or_else(|| Isolate::new(scheduler.shard()));
                let isolate = isolate.and_then(|isolate| isolate.load(code.clone()));
                _ = loaded.send(isolate.as_ref().map(drop).map_err(Clone::clone));
                if let (Ok(isolate), Ok(())) = (isolate, approved.await) {
                    scheduler.install(Box::new(isolate), code.namespaces.iter().map(|class| NamespaceId(class.id)));
                }
            }
            Order::Listen(arrivals, options) => {
                let node = node.clone();
                let deliver = move |request| node.call_worker(index, request);
                servers.push(tokio::task::spawn_local(solid_server::serve(arrivals, options, deliver)));
            }
            Order::Stop => break,
        }
    }
    for server in servers {
        _ = server.await;
    }
    let deadline = Instant::now() + QUIET_GRACE;
    while !scheduler.is_quiet() && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
