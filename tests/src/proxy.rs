//! A TCP proxy that cuts, delays and tampers with a link.

use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use crate::{eventually, free_port, sleep_ms};

#[derive(Clone, Copy, PartialEq)]
pub enum Trap {
    /// Holds the request back, until the link is healed or cut.
    Hold,
    /// Delivers the request, and holds its reply back in the same way.
    HoldReply,
    /// Delivers the request, and closes the connection in place of the reply.
    LoseReply,
}

#[derive(Clone, Default)]
struct State {
    cut: bool,
    delay: Duration,
    /// For the next request that contains this text.
    trap: Option<(&'static str, Trap)>,
    holding: bool,
    /// Connections whose last request has this text get no more replies, if they were opened before then.
    silenced: Option<(&'static str, Instant)>,
}

pub struct Proxy {
    pub port: u16,
    target: Arc<AtomicU16>,
    accepted: Arc<AtomicUsize>,
    state: Arc<watch::Sender<State>>,
    task: JoinHandle<()>,
}

impl Proxy {
    pub async fn start(target: u16) -> Self {
        let port = free_port();
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let state = Arc::new(watch::Sender::new(State::default()));
        let target = Arc::new(AtomicU16::new(target));
        let accepted = Arc::new(AtomicUsize::new(0));
        let (shared, to, count) = (state.clone(), target.clone(), accepted.clone());
        let task = tokio::spawn(async move {
            let mut links = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Relaxed);
                links.spawn(link(client, to.load(Relaxed), shared.clone()));
                while links.try_join_next().is_some() {}
            }
        });
        Self { port, target, accepted, state, task }
    }

    /// Sends new connections to another port. Open ones stay where they are.
    pub fn retarget(&self, port: u16) {
        self.target.store(port, Relaxed);
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.state.send_modify(|state| state.cut = true);
    }

    /// Delays every request. One whose sender has given up is delivered all the same.
    pub fn delay(&self, delay: Duration) {
        self.state.send_modify(|state| state.delay = delay);
    }

    /// As a network does that drops packets: no request arrives, and no connection is refused or closed.
    pub fn go_silent(&self) {
        self.delay(Duration::from_secs(3_600));
    }

    pub fn count_connections(&self) -> usize {
        self.accepted.load(Relaxed)
    }

    /// As a firewall does that has forgotten them: they stay open, and carry nothing.
    pub fn silence_those_that_sent(&self, text: &'static str) {
        self.state.send_modify(|state| state.silenced = Some((text, Instant::now())));
    }

    pub fn heal(&self) {
        self.state.send_replace(State::default());
    }

    pub fn set_trap(&self, text: &'static str, trap: Trap) {
        self.state.send_modify(|state| state.trap = Some((text, trap)));
    }

    pub async fn sprung(&self) {
        eventually("a request falls into the trap", async || self.state.borrow().trap.is_none())
            .await;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn link(mut client: TcpStream, target: u16, state: Arc<watch::Sender<State>>) {
    let Ok(mut server) = TcpStream::connect(("127.0.0.1", target)).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let ((from_client, mut to_client), (mut from_server, to_server)) =
        (client.split(), server.split());
    let (mute, mut muted) = watch::channel(None);
    let (opened, last_request) = (Instant::now(), Mutex::new(Vec::new()));
    let is_silenced = |state: &State| {
        let has = |text| String::from_utf8_lossy(&last_request.lock().unwrap()).contains(text);
        state.silenced.is_some_and(|(text, at)| opened < at && has(text))
    };
    let silence = async || _ = state.subscribe().wait_for(is_silenced).await.is_ok();
    let replies = async {
        loop {
            tokio::select! {
                biased;
                () = silence() => std::future::pending().await,
                _ = muted.changed() => {}
                _ = tokio::io::copy(&mut from_server, &mut to_client) => return,
            }
            if *muted.borrow() == Some(Trap::LoseReply) {
                // Long enough for the server to carry the request out.
                return sleep_ms(100).await;
            }
            _ = state.subscribe().wait_for(|state| !state.holding).await.is_ok();
        }
    };
    let mut changes = state.subscribe();
    tokio::select! {
        biased;
        _ = changes.wait_for(|state| state.cut) => {}
        _ = requests(from_client, to_server, &state, &mute, &last_request) => {}
        () = replies => {}
    }
}

async fn requests(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    state: &watch::Sender<State>,
    mute: &watch::Sender<Option<Trap>>,
    last_request: &Mutex<Vec<u8>>,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await?;
        let chunk = &buffer[..length];
        if chunk.is_empty() {
            return Ok(());
        }
        chunk.clone_into(&mut last_request.lock().unwrap());
        let mut sprung = None;
        state.send_if_modified(|state| {
            let matches =
                |(text, _): &mut (&str, Trap)| String::from_utf8_lossy(chunk).contains(*text);
            sprung = state.trap.take_if(matches).map(|(_, trap)| trap);
            state.holding |= matches!(sprung, Some(Trap::Hold | Trap::HoldReply));
            false
        });
        match sprung {
            Some(Trap::Hold) => {
                _ = state.subscribe().wait_for(|state| !state.holding).await.is_ok()
            }
            Some(Trap::HoldReply | Trap::LoseReply) => {
                mute.send_replace(sprung);
                // Lets the other direction stop before the reply can come.
                tokio::task::yield_now().await;
            }
            None => {}
        }
        let delay = state.borrow().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        to.write_all(chunk).await?;
    }
}
