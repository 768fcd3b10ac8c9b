//! The socket in the state folder by which commands reach a running server. Only the server's user and root can use it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use solid_peer::Link;
use solid_protocol::Message;

use super::{calls, held_folder, operating, user_id};
use crate::server::Server;

/// The socket has a folder to itself, because its own permissions could only be set once it is open to all.
const FOLDER: &str = "control";
const NAME: &str = "socket";
const OWNER_ONLY: u32 = 0o700;
const ROOT: u32 = 0;
/// After a failure to accept, such as for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Dropping it removes the socket, which some programs refuse to copy.
pub struct ControlSocket {
    folder: PathBuf,
    /// Keeps the state folder's lock, so that the socket to be removed is never a later server's.
    _server: Arc<Server>,
}

impl ControlSocket {
    /// A server can do without it, so a failure is only logged.
    pub fn open(server: &Arc<Server>, state_folder: &Path) -> Self {
        let folder = state_folder.join(FOLDER);
        if let Err(cause) = bind(&folder).and_then(|listener| answer_in_background(listener, server.clone())) {
            tracing::warn!(
                "Commands such as dead-letters cannot reach this server while it runs, because {} cannot hold a socket: {cause}",
                folder.display()
            );
        }
        Self { folder, _server: server.clone() }
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        _ = fs::remove_file(self.folder.join(NAME));
        _ = fs::remove_dir(&self.folder);
    }
}

pub async fn connect(state_folder: &Path) -> io::Result<Link> {
    let stream = with_short_path(&state_folder.join(FOLDER), |path| UnixStream::connect(path))?;
    stream.set_nonblocking(true)?;
    let connection = solid_peer::over_unix(tokio::net::UnixStream::from_std(stream)?).await?;
    let link = connection.link();
    tokio::spawn(connection.run(|_, _| {}));
    Ok(link)
}

fn bind(folder: &Path) -> io::Result<UnixListener> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(OWNER_ONLY))?;
    // This process has the state folder's lock, so a socket that is there was left by a crash.
    _ = fs::remove_file(folder.join(NAME));
    with_short_path(folder, |path| UnixListener::bind(path))
}

/// A socket's address holds about 100 bytes. Linux has a short path to any folder that is open.
fn with_short_path<Socket>(folder: &Path, open: impl FnOnce(&Path) -> io::Result<Socket>) -> io::Result<Socket> {
    let path = folder.join(NAME);
    if SocketAddr::from_pathname(&path).is_ok() || !cfg!(target_os = "linux") {
        return open(&path);
    }
    let folder = File::open(folder)?;
    open(Path::new(&format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd())))
}

fn answer_in_background(listener: UnixListener, server: Arc<Server>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    let listener = tokio::net::UnixListener::from_std(listener)?;
    std::thread::Builder::new()
        .name("control".into())
        .spawn(move || runtime.block_on(answer(listener, server)))
        .map(drop)
}

async fn answer(listener: tokio::net::UnixListener, server: Arc<Server>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        // Some file systems ignore permissions.
        if stream.peer_cred().is_ok_and(|peer| [user_id(), ROOT].contains(&peer.uid())) {
            tokio::spawn(answer_command(stream, server.clone()));
        }
    }
}

async fn answer_command(stream: tokio::net::UnixStream, server: Arc<Server>) {
    if let Ok(connection) = solid_peer::over_unix(stream).await {
        connection.run(|_, call| call.into_iter().for_each(|call| answer_call(&server, call))).await;
    }
}

fn answer_call(server: &Arc<Server>, call: Message) {
    // A node's folder is only a cache.
    if call.head == held_folder::HEAD && !server.durability.is_shared() {
        call.ports.into_iter().take(1).for_each(|port| held_folder::serve(&server.durability, port));
    } else if operating::HEADS.contains(&call.head.as_str()) {
        operating::serve(server.clone(), call);
    } else {
        calls::deliver(server, call);
    }
}
